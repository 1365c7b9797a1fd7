import * as z from "zod";
import { isEmpty, isMap, type JsonMap, own, sameJson } from "../json/json.js";
import { applyMergePatch, combinePatches, inversePatch, patchedPaths } from "../json/merge-patch.js";
import { getAt } from "../json/path.js";
import { KubestowError } from "../model/errors.js";
import { claimsOn, fieldManagersOf, withClaims } from "../model/field-ownership.js";
import { parseId, SECRETS } from "../model/id.js";
import type { FieldsEntry, KubeObject } from "../model/object.js";
import type { ResourceType } from "../model/resource-type.js";
import type { ControllerRule, RestoreRules } from "../resourceset/restore-schema.js";
import { rulesFor } from "../resourceset/selector.js";
import type { Selector } from "../resourceset/selector-schema.js";

const map = z.custom<JsonMap>(isMap);

/** Fields that kubestow has set for a while, and all that it takes to set them back. */
export const holdSchema = z.object({
  id: z.string(),
  version: z.string(),
  /** The merge patch that is in force. */
  held: map,
  /** The merge patch that undoes it. */
  original: map,
  /** Who owned these fields. */
  claims: z.array(z.custom<FieldsEntry>(isMap)),
  /** The object's generation before the hold, which is the one that its status speaks of. */
  generation: z.number().optional(),
});
export type Hold = z.infer<typeof holdSchema>;

export const SCALED_DOWN = { spec: { replicas: 0 } };

export function controllerSelector({ resource, namespace, name }: ControllerRule): Selector {
  return { resources: [resource], namespaces: [namespace], names: [name] };
}

/** All that the `holds` rules set on this object. */
export function holdPatchFor(rules: RestoreRules, type: ResourceType, object: KubeObject): JsonMap | undefined {
  const matching = rulesFor(rules.holds, type, object);
  return matching.length > 0 ? matching.map(({ merge }) => merge).reduce(combinePatches) : undefined;
}

/** `truth` must have the object's true values, never held ones. */
export function holdOn(id: string, version: string, truth: KubeObject, held: JsonMap): Hold {
  if (parseId(id).resource === SECRETS && ("data" in held || "stringData" in held))
    throw new KubestowError("hold-failed", `a hold may not set the data of ${id}: its record is not secret`);
  const { generation } = truth.metadata;
  const claims = claimsOn(truth, patchedPaths(held));
  return { id, version, held, original: inversePatch(truth, held), claims, ...(generation ? { generation } : {}) };
}

export function stopsController({ held }: Hold): boolean {
  return hasValuesOf(held, SCALED_DOWN);
}

export function hasValuesOf(object: unknown, patch: JsonMap): boolean {
  return patchedPaths(patch).every((path) => sameJson(getAt(object, path) ?? null, getAt(patch, path)));
}

/** The patch that lifts a hold. A field that somebody has changed since is theirs, and stays. */
export function releasePatch(object: KubeObject, { held, original }: Hold): JsonMap {
  return undoing(object, held, original);
}

function undoing(current: JsonMap, held: JsonMap, original: unknown): JsonMap {
  const entries = Object.entries(held).flatMap(([key, value]) => {
    const [now, before] = [own(current, key) ?? null, isMap(original) ? (own(original, key) ?? null) : null];
    if (sameJson(now, before)) return [];
    if (sameJson(now, value)) return isMap(value) && isMap(before) ? nested(key, now, value, before) : [[key, before]];
    return isMap(value) ? nested(key, now, value, before) : [];
  });
  return Object.fromEntries(entries);
}

function nested(key: string, current: unknown, held: JsonMap, original: unknown): [string, unknown][] {
  const patch = isMap(current) ? undoing(current, held, original) : {};
  return isEmpty(patch) ? [] : [[key, patch]];
}

/** Turns a held object, in place, into what it would be without the hold. */
export function unhold(object: KubeObject, hold: Hold): void {
  const patch = releasePatch(object, hold);
  applyMergePatch(object, patch);
  const movedGeneration = Object.keys(patch).some((key) => key !== "metadata");
  if (movedGeneration && hold.generation && object.metadata.generation === hold.generation + 1)
    object.metadata.generation = hold.generation;
  if (object.metadata.managedFields) object.metadata.managedFields = withClaims(fieldManagersOf(object), hold.claims);
}
