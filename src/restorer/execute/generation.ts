// A server starts each object at generation 1, and counts its changes. So only changes can bring a generation back.
import type { JsonMap } from "../../json/json.js";
import type { KubeObject } from "../../model/object.js";
import type { ResourceType } from "../../model/resource-type.js";
import type { RestoreRules } from "../../resourceset/restore-schema.js";
import { rulesFor } from "../../resourceset/selector.js";

/** Each costs a request. */
const MAX_CHANGES = 1000;

/**
 * The patch for the next change of an object at `generation`, where 0 is before its creation. `undefined` once only one
 * change is left, which is the one that takes the patches back.
 */
export function nextChange(
  rules: Pick<RestoreRules, "keepGeneration">,
  type: ResourceType,
  wanted: KubeObject,
  generation: number,
): JsonMap | undefined {
  const left = (wanted.metadata.generation ?? 0) - generation;
  if (left <= 1 || left > MAX_CHANGES) return undefined;
  return rulesFor(rules.keepGeneration, type, wanted)[0]?.alternate[left % 2];
}
