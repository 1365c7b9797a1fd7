import * as z from "zod";
import { type Identity, identityOf, splitResource } from "../model/id.js";
import { groupOf, versionOf } from "../model/object.js";
import type { ResourceType, ServedType } from "../model/resource-type.js";
import { fieldMatcher } from "./field-selector.js";
import { labelMatcher, labelText } from "./label-selector.js";
import { type Matcher, perType } from "./matcher.js";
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

/** Selects what Rancher's operator would. docs/resource-sets.md lists the semantics. */
export function rancherMatcher(selector: RancherSelector): Matcher {
  const coversType = perType((type) => servesVersion(type, selector.apiVersion) && isRancherKind(selector, type));
  const isName = nameMatcher(selector);
  const coversNamespace = listOrRegex(selector.namespaces, selector.namespaceRegexp);
  const labels = selector.labelSelectors ? labelText(selector.labelSelectors) : "";
  const fields = Object.entries(selector.fieldSelectors ?? {}).map(
    ([path, value]) => `${path}=${value.replace(/[,\\]/g, "\\$&")}`,
  );
  const hasLabels = labelMatcher(labels);
  const hasFields = fieldMatcher(fields.join(","));
  const coversId = (type: ResourceType, { namespace, name }: Identity) =>
    coversType(type) && isName(name) && (!type.namespaced || coversNamespace(namespace ?? ""));
  const hasNameRegex = selector.resourceNameRegexp || selector.excludeResourceNameRegexp;

  return {
    coversType,
    coversNamespace,
    coversWholeType: () => false,
    matchesId: (type, identity) => coversId(type, identity) && (labels || fields.length > 0 ? undefined : true),
    matches: (type, object) =>
      coversId(type, identityOf(type.resource, object)) && hasLabels(object.metadata.labels) && hasFields(object),
    narrowing: {
      namespaces: selector.namespaces?.length && !selector.namespaceRegexp ? selector.namespaces : undefined,
      names: selector.resourceNames?.length && !hasNameRegex ? selector.resourceNames : undefined,
      labels: labels || undefined,
    },
  };
}

function servesVersion(type: ResourceType | ServedType, apiVersion: string): boolean {
  return !("versions" in type) || type.versions.some(({ name }) => name === versionOf(apiVersion));
}

/** Whether the selector names this kind, at whatever version. */
export function isRancherKind(selector: RancherSelector, type: ResourceType): boolean {
  const { plural, group } = splitResource(type.resource);
  if (group !== groupOf(selector.apiVersion)) return false;
  const words = [type.kind, plural];
  if (!selector.kindsRegexp && !selector.kinds?.length) return true;
  if (words.some((word) => selector.kinds?.includes(word))) return true;
  const matchesRegex = selector.kindsRegexp ? words.some(listOrRegex([], selector.kindsRegexp)) : false;
  return matchesRegex && !words.some((word) => selector.excludeKinds?.includes(word));
}

function nameMatcher(selector: RancherSelector): (name: string) => boolean {
  const { resourceNames, resourceNameRegexp, excludeResourceNameRegexp } = selector;
  if (!excludeResourceNameRegexp) return listOrRegex(resourceNames, resourceNameRegexp);
  const isIncluded = listOrRegex([], resourceNameRegexp);
  const excluded = compileRegex(excludeResourceNameRegexp);
  return (name) => resourceNames?.includes(name) || (isIncluded(name) && !excluded.test(name));
}

function listOrRegex(list: string[] | null | undefined, source: string | null | undefined): (text: string) => boolean {
  if (!list?.length && !source) return () => true;
  const pattern = source ? compileRegex(source) : undefined;
  return (text) => Boolean(list?.includes(text) || pattern?.test(text));
}
