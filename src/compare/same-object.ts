import { cloneJson, isEmpty, sameJson } from "../json/json.js";
import { setAt } from "../json/path.js";
import { overridesFor } from "../kinds/index.js";
import type { Override } from "../kinds/rule.js";
import type { KubeObject } from "../model/object.js";
import { contentOf } from "./content.js";
import { type Difference, differences } from "./differences.js";

/** A copy of the object with the overrides in place, or the object itself if there are none. */
export function withOverrides(object: KubeObject, overrides: readonly Override[]): KubeObject {
  if (overrides.length === 0) return object;
  const copy = cloneJson(object);
  for (const { path, value } of overrides) setAt(copy, path, value);
  return copy;
}

/**
 * How `live` would have to change to be `wanted`, status aside. It passes over only what the server writes and what the
 * kind's rule leaves to each cluster. UIDs in both must already be those of one cluster.
 */
export function contentDifferences(resource: string, live: KubeObject, wanted: KubeObject): Difference[] {
  const overrides = overridesFor(resource, wanted, live);
  const found = differences(contentOf(live), contentOf(withOverrides(wanted, overrides)));
  return found.filter((difference) => !isServerSpelling(difference, wanted));
}

const NO_TIME = { creationTimestamp: null };
const OMITTED_IF_EMPTY: Record<string, string> = { Secret: "data", ClusterRole: "rules", Role: "rules" };

/** Servers differ in whether they print `creationTimestamp: null`, and a few empty fields of their own kinds. */
export function isServerSpelling({ path, from, to }: Difference, object: KubeObject): boolean {
  const key = path.at(-1);
  if (key === "metadata") return (sameJson(from, NO_TIME) && isEmpty(to)) || (isEmpty(from) && sameJson(to, NO_TIME));
  const isOptional = key === "creationTimestamp" || (path.length === 1 && key === OMITTED_IF_EMPTY[object.kind]);
  return isOptional && isEmpty(from) && isEmpty(to);
}
