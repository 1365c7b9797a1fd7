import * as z from "zod";
import { messageOf } from "../model/errors.js";
import { fieldMatcher } from "./field-selector.js";
import { checkGlob } from "./glob.js";
import { labelMatcher } from "./label-selector.js";

const MAX_EXPRESSION = 4096;

// By check, since `describe` and the like copy a schema but keep its checks.
const compilers = new WeakMap<object, unknown>();

/** A string in a small language; `compile` throws where it is not. */
export function expression(compile: (text: string) => unknown) {
  const check = z.superRefine<string>((text, context) => {
    try {
      if (text.length > MAX_EXPRESSION) throw new Error(`it is longer than ${MAX_EXPRESSION} characters`);
      compile(text);
    } catch (error) {
      context.addIssue({ code: "custom", message: messageOf(error), continue: false });
    }
  });
  compilers.set(check, compile);
  return z.string().check(check);
}

/** The `compile` of an `expression`, which tells its language. */
export function compilerOf(schema: z.core.$ZodType): unknown {
  return schema._zod.def.checks?.map((check) => compilers.get(check)).find(Boolean);
}

/** For the JSON Schema, which shows no refinement: the branches of a `oneOf` or an `anyOf`, each needing one key. */
export function requiring(...keys: string[]): object[] {
  return keys.map((key) => ({ type: "object", properties: { [key]: {} }, required: [key] }));
}

export const glob = expression(checkGlob).min(1);
export const why = z.string().optional().describe("The reason for this rule, shown in reports and by `sets explain`");

const globs = z
  .array(glob)
  .min(1, { error: "an empty list would match nothing; leave the key out to match everything", abort: true });

/** Matches the objects for which every given key holds. */
export interface Selector {
  resources?: string[] | undefined;
  namespaces?: string[] | undefined;
  names?: string[] | undefined;
  labels?: string | undefined;
  fields?: string | undefined;
  crdLabels?: string | undefined;
  namespaceLabels?: string | undefined;
  except?: Selector[] | undefined;
  required?: boolean | undefined;
  why?: string | undefined;
}

export const selectorShape = {
  resources: globs.optional().describe("Kinds as kubectl names them, or globs over <plural>[.<group>]"),
  namespaces: globs.optional().describe("Globs; with this key only namespaced objects match"),
  names: globs.optional().describe("Globs over the object's name"),
  labels: expression(labelMatcher).optional().describe("A label selector, as in kubectl -l"),
  fields: expression(fieldMatcher).optional().describe("A field selector, on any path"),
  crdLabels: expression(labelMatcher).optional().describe("A label selector on the CRD of the object's kind"),
  namespaceLabels: expression(labelMatcher)
    .optional()
    .describe("A label selector on the object's Namespace; with this key only namespaced objects match"),
  except: z
    .array(z.lazy((): z.ZodType<Selector> => selector))
    .optional()
    .describe("Objects that this selector leaves to others"),
  required: z
    .boolean()
    .optional()
    .describe("true: matching nothing makes the backup incomplete; false: the cluster may lack what it names"),
  why,
};

export const selector: z.ZodType<Selector> = z.strictObject(selectorShape).meta({ id: "selector" });
