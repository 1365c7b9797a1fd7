import { cloneJson, isEmpty, isMap, type JsonMap, sameJson } from "../json/json.js";
import { applyMergePatch } from "../json/merge-patch.js";
import { getAt, type Path, setAt } from "../json/path.js";
import type { FieldsEntry, KubeObject } from "./object.js";

/** The field manager of writes whose ownership has yet to be handed on. It never stays on a finished object. */
export const OWN_MANAGER = "kubestow";

export function fieldManagersOf(object: KubeObject): FieldsEntry[] {
  return object.metadata.managedFields ?? [];
}

export function isOwnEntry({ manager, operation }: FieldsEntry): boolean {
  return manager === OWN_MANAGER && operation === "Update";
}

/** Whether a run began to write this object, and did not finish. A change to only the `held` fields does not count. */
export function isUnfinished(object: KubeObject, held: readonly Path[] = []): boolean {
  return fieldManagersOf(object).some((entry) => isOwnEntry(entry) && !ownsOnly(entry.fieldsV1 ?? {}, held));
}

/** `.` stands for a map itself, which setting a field in it may have made. */
function ownsOnly(fields: JsonMap, paths: readonly Path[]): boolean {
  if (paths.some((path) => path.length === 0)) return true;
  const isOnTheWay = ([key, inner]: [string, unknown]) => {
    const onward = paths.flatMap(([first, ...rest]) => (key === `f:${first}` ? [rest] : []));
    return key === "." || (isMap(inner) && ownsOnly(inner, onward));
  };
  return paths.length > 0 && Object.entries(fields).every(isOnTheWay);
}

export function isSameManager(a: FieldsEntry, b: FieldsEntry): boolean {
  return a.manager === b.manager && a.operation === b.operation && (a.subresource ?? "") === (b.subresource ?? "");
}

/** Whether the same managers own the same fields. */
export function sameOwnership(a: readonly FieldsEntry[], b: readonly FieldsEntry[]): boolean {
  const hasTwin = (entry: FieldsEntry) =>
    b.some((other) => isSameManager(entry, other) && sameJson(entry.fieldsV1, other.fieldsV1));
  return a.length === b.length && a.every(hasTwin);
}

/** The entries that own any of these fields, cut down to them. */
export function claimsOn(object: KubeObject, paths: readonly Path[]): FieldsEntry[] {
  return fieldManagersOf(object).flatMap((entry) => {
    const fieldsV1: JsonMap = {};
    for (const path of paths.map((steps) => steps.map((step) => `f:${step}`))) {
      setAt(fieldsV1, path, getAt(entry.fieldsV1, path));
    }
    return isEmpty(fieldsV1) || isOwnEntry(entry) ? [] : [{ ...entry, fieldsV1 }];
  });
}

/** The entries without kubestow's own, and with the claims given back to their managers. */
export function withClaims(entries: readonly FieldsEntry[], claims: readonly FieldsEntry[]): FieldsEntry[] {
  const result = cloneJson(entries.filter((entry) => !isOwnEntry(entry)));
  for (const claim of claims) {
    const fields = result.find((entry) => isSameManager(entry, claim))?.fieldsV1;
    if (isMap(fields)) applyMergePatch(fields, claim.fieldsV1 ?? {});
    else result.push(claim);
  }
  return result;
}

/** The merge patch that sets an object's managers. The server ignores an empty list, and clears it for `[{}]`. */
export function ownershipPatch(entries: readonly FieldsEntry[]): JsonMap {
  return { metadata: { managedFields: entries.length > 0 ? entries : [{}] } };
}
