import * as z from "zod";
import { fieldMatcher } from "./field-selector.js";
import { labelMatcher, labelText } from "./label-selector.js";
import { compileRegex } from "./regex.js";
import { expression } from "./selector-schema.js";

const names = z.array(z.string()).nullish();
const regex = expression(compileRegex).nullish();
const textMap = z.record(z.string(), z.string()).nullish();

const labelSelectorShape = z.strictObject({
  matchLabels: textMap,
  matchExpressions: z
    .array(
      z.strictObject({ key: z.string(), operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]), values: names }),
    )
    .nullish(),
});

const labelSelector = labelSelectorShape.superRefine((selector, context) => {
  const message = expression(labelMatcher).safeParse(labelText(selector)).error?.issues[0]?.message;
  if (message) context.addIssue({ code: "custom", message });
});

export const rancherSelector = z.strictObject({
  apiVersion: z.string().min(1),
  kinds: names,
  kindsRegexp: regex,
  excludeKinds: names,
  resourceNames: names,
  resourceNameRegexp: regex,
  excludeResourceNameRegexp: regex,
  namespaces: names,
  namespaceRegexp: regex,
  labelSelectors: labelSelector.nullish(),
  fieldSelectors: z
    .record(
      expression((path) => fieldMatcher(`${path}=`)),
      z.string(),
    )
    .nullish(),
});
export type RancherSelector = z.infer<typeof rancherSelector>;

/** The `ResourceSet` of Rancher's backup operator. */
export const rancherSetFile = z.strictObject({
  apiVersion: z.literal("resources.cattle.io/v1"),
  kind: z.literal("ResourceSet"),
  metadata: z.looseObject({ name: z.string().regex(/^[a-z0-9][a-z0-9.-]{0,99}$/, "this is not a name for a set") }),
  resourceSelectors: z.array(rancherSelector),
  controllerReferences: z
    .array(
      z.strictObject({
        apiVersion: z.string(),
        resource: z.string(),
        namespace: z.string(),
        name: z.string(),
        replicas: z.int().optional(),
      }),
    )
    .nullish(),
  status: z.unknown().optional(),
});
export type RancherSetFile = z.infer<typeof rancherSetFile>;
