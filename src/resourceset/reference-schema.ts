import * as z from "zod";
import { parsePathPattern } from "../json/path-pattern.js";
import { fieldMatcher } from "./field-selector.js";
import { compileRegex } from "./regex.js";
import { expression, glob, requiring, selector, why } from "./selector-schema.js";
import { compileTemplate } from "./template.js";

const template = expression(compileTemplate);

const referenceShape = {
  from: selector.describe("The objects that hold the reference"),
  path: expression(parsePathPattern).describe("Leads to a name, or to a map with a `name`"),
  where: expression(fieldMatcher).optional().describe("A field selector on the map that holds the name"),
  to: z.string().min(1).optional().describe("The target's kind; with `kindFrom`, the default"),
  kindFrom: z.string().optional().describe("The key beside the name that holds the target's kind"),
  group: glob.optional().describe("With `kindFrom`: the group, where the reference does not give one"),
  namespaceFrom: z.string().optional().describe("The key beside the name that may hold the target's namespace"),
  namespace: template.optional().describe("The target's namespace otherwise; default: the referrer's"),
  pattern: expression(compileRegex).optional().describe("Splits the value into the groups `name` and `namespace`"),
  name: template.optional().describe("Builds the target's name, as in {value}-kubeconfig"),
  labels: template.optional().describe("Finds the targets by label instead of by name"),
  optional: z.boolean().optional().describe("A missing target is normal"),
  output: z.boolean().optional().describe("The referrer would generate the target anew, so the target goes first"),
  referrerFirst: z.boolean().optional().describe("The referrer is refused once the target exists, so it goes first"),
  why,
};

const hasTarget = ({ to, kindFrom }: { to?: unknown; kindFrom?: unknown }) => Boolean(to ?? kindFrom);
export const reference = z
  .strictObject(referenceShape)
  .refine(hasTarget, 'a reference needs "to" or "kindFrom"')
  .meta({ anyOf: requiring("to", "kindFrom") });
