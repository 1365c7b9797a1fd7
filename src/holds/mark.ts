// A held object says so itself, for readers who cannot see the record. The mark is a field manager that owns one
// annotation which the object does not have: a real one would be copied or hashed by controllers.
import { isMap, type JsonMap, parseJson, stringifyJson } from "../json/json.js";
import { hasValuesOf } from "../json/merge-patch.js";
import { getAt } from "../json/path.js";
import { fieldManagersOf } from "../model/field-ownership.js";
import type { FieldsEntry, KubeObject } from "../model/object.js";

const MANAGER = "kubestow-hold";
const KEY = "f:kubestow/held=";

export function isHoldMark({ manager }: FieldsEntry): boolean {
  return manager === MANAGER;
}

export function withoutHoldMark(entries: readonly FieldsEntry[]): FieldsEntry[] {
  return entries.filter((entry) => !isHoldMark(entry));
}

/** The entries, with a mark of this held patch, or with none. */
export function withHoldMark(entries: readonly FieldsEntry[], apiVersion: string, held?: JsonMap): FieldsEntry[] {
  if (!held) return withoutHoldMark(entries);
  const fieldsV1 = { "f:metadata": { "f:annotations": { [KEY + stringifyJson(held)]: {} } } };
  return [
    ...withoutHoldMark(entries),
    { manager: MANAGER, operation: "Update", apiVersion, fieldsType: "FieldsV1", fieldsV1 },
  ];
}

/** Whether an object is marked as held, and has not been set back by hand. */
export function isMarkedHeld(object: KubeObject): boolean {
  const mark = fieldManagersOf(object).find(isHoldMark);
  const owned = mark && getAt(mark.fieldsV1, ["f:metadata", "f:annotations"]);
  const key = isMap(owned) && Object.keys(owned).find((one) => one.startsWith(KEY));
  if (!key) return false;
  try {
    const held = parseJson(key.slice(KEY.length));
    return isMap(held) && hasValuesOf(object, held);
  } catch (error) {
    if (error instanceof SyntaxError) return false;
    throw error;
  }
}
