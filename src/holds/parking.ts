// A parked object carries its own record, in an annotation. So it stays parked in a backup, and no other run minds it.
import * as z from "zod";
import { type JsonMap, parseJson, stringifyJson } from "../json/json.js";
import { combinePatches, hasValuesOf, inversePatch } from "../json/merge-patch.js";
import { Failure } from "../model/failure.js";
import type { KubeObject } from "../model/object.js";
import { holdSchema, releasePatch } from "./hold.js";

const PARKED = "kubestow/parked";
/** On an object that a migration has parked: the UID of the target's `kube-system`. */
export const MOVED_TO = "kubestow/moved-to";
/** The ID of the object for whose sake it moved, unless the filter selected it. */
export const MOVED_WITH = "kubestow/moved-with";
const parkingSchema = z.object({ held: holdSchema.shape.held, original: holdSchema.shape.original });

export function isParked({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[PARKED] !== undefined;
}

export function movedTo({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[MOVED_TO];
}

/** The merge patch that pauses a parked object. `undefined` if it is not parked, or has been resumed by hand. */
export function pauseInForce(object: KubeObject): JsonMap | undefined {
  const held = isParked(object) ? parkingOf(object)?.held : undefined;
  return held && hasValuesOf(object, held) ? held : undefined;
}

/** The merge patch that pauses an object with `held`, and notes how to take that back. */
export function parkingPatch(object: KubeObject, held: JsonMap): JsonMap {
  const note = object.metadata.annotations?.[PARKED] ?? stringifyJson({ held, original: inversePatch(object, held) });
  return combinePatches(held, { metadata: { annotations: { [PARKED]: note } } });
}

export function unparkingPatch(object: KubeObject): JsonMap {
  const parking = parkingOf(object);
  if (!parking) throw new Failure(`its annotation ${PARKED} is damaged; resume it by hand, and remove that`);
  const annotations = { [PARKED]: null, [MOVED_TO]: null, [MOVED_WITH]: null };
  return combinePatches(releasePatch(object, parking), { metadata: { annotations } });
}

function parkingOf({ metadata }: KubeObject): z.infer<typeof parkingSchema> | undefined {
  try {
    return parkingSchema.parse(parseJson(metadata.annotations?.[PARKED] ?? ""));
  } catch {
    return undefined;
  }
}
