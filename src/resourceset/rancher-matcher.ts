import { type Identity, identityOf, splitResource } from "../model/id.js";
import { groupOf, versionOf } from "../model/object.js";
import type { ResourceType, ServedType } from "../model/resource-type.js";
import { fieldMatcher } from "./field-selector.js";
import { labelMatcher, labelText } from "./label-selector.js";
import { type Matcher, perType } from "./matcher.js";
import type { RancherSelector } from "./rancher-format.js";
import { compileRegex } from "./regex.js";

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
function isRancherKind(selector: RancherSelector, type: ResourceType): boolean {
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
