import { isEmpty, isMap, type JsonMap, sameJson } from "../json/json.js";
import { isBuiltin } from "../model/builtin-types.js";
import type { FieldsEntry, KubeObject } from "../model/object.js";

/** Joins the keys of `fieldsV1` into one string for each field. */
const STEP = "\0";
const TRACKED_METADATA = ["labels", "annotations", "generateName"];

/** The `managedFields` that an `Update` by `writer` leaves. Lists outside `metadata` count as single values. */
export function trackFields(
  resource: string,
  before: KubeObject | undefined,
  after: KubeObject,
  writer: FieldsEntry,
): FieldsEntry[] {
  const entries = startingEntries(before, after, writer);
  // The server does not begin to track an object that has no managers.
  if (before && entries.length === 0) return [];
  const old = before ? fieldsOf(resource, before) : new Map<string, unknown>();
  const fresh = fieldsOf(resource, after);
  const changed = [...fresh.keys()].filter((field) => !old.has(field) || !sameJson(old.get(field), fresh.get(field)));
  const lost = new Set([...changed, ...[...old.keys()].filter((field) => !fresh.has(field))]);
  const remaining = (entry: FieldsEntry | undefined) => decode(entry?.fieldsV1 ?? {}).filter((one) => !lost.has(one));

  const own = entries.find((entry) => isSameWriter(entry, writer));
  const result = entries.map((entry) =>
    entry === own && changed.length > 0
      ? { ...writer, fieldsV1: encode([...remaining(own), ...changed]) }
      : { ...entry, fieldsV1: encode(remaining(entry)) },
  );
  if (!own) result.push({ ...writer, fieldsV1: encode(changed) });
  return result.filter(({ fieldsV1 }) => !isEmpty(fieldsV1)).sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
}

/** A request may bring its own entries. One that brings none, or unreadable ones, keeps the stored ones. */
function startingEntries(before: KubeObject | undefined, after: KubeObject, writer: FieldsEntry): FieldsEntry[] {
  const stored = before?.metadata.managedFields ?? [];
  const sent = after.metadata.managedFields;
  if (writer.subresource || !sent) return stored;
  if (sent.length <= 1 && isEmpty(sent[0])) return [];
  const isReadable = ({ operation = "", apiVersion, fieldsType }: FieldsEntry) =>
    ["Apply", "Update"].includes(operation) && apiVersion && fieldsType === "FieldsV1";
  return sent.every(isReadable) ? sent : stored;
}

function isSameWriter(a: FieldsEntry, b: FieldsEntry): boolean {
  return (["manager", "operation", "apiVersion", "subresource"] as const).every((key) => a[key] === b[key]);
}

function sortKey({ operation, time, manager, subresource }: FieldsEntry): string {
  return [operation, time, manager, subresource].join(STEP);
}

/** Each field that can have an owner, with its value. A map is a field too, apart from what is in it. */
function fieldsOf(resource: string, object: KubeObject): Map<string, unknown> {
  const { apiVersion: _version, kind: _kind, metadata, ...rest } = object;
  const fields = new Map<string, unknown>();
  const add = (path: string, value: unknown) => {
    if (value !== undefined) fields.set(path, isMap(value) ? true : value);
    if (isMap(value)) for (const key of Object.keys(value)) add(`${path}${STEP}f:${key}`, value[key]);
  };
  const addItem = (list: string, key: string, value: unknown) =>
    fields.set(`f:metadata${STEP}f:${list}`, true).set(`f:metadata${STEP}f:${list}${STEP}${key}`, value);

  for (const key of Object.keys(rest)) add(`f:${key}`, rest[key]);
  for (const key of TRACKED_METADATA) add(`f:metadata${STEP}f:${key}`, metadata[key]);
  for (const name of (metadata.finalizers ?? []) as string[]) addItem("finalizers", `v:"${name}"`, true);
  for (const owner of metadata.ownerReferences ?? []) addItem("ownerReferences", `k:{"uid":"${owner.uid}"}`, owner);
  // Even an empty object of a built-in kind has these.
  if (isBuiltin(resource)) for (const field of ["f:spec", "f:status"]) fields.delete(field);
  return fields;
}

function decode(tree: JsonMap, path: string[] = []): string[] {
  if (isEmpty(tree)) return path.length > 0 ? [path.join(STEP)] : [];
  return Object.keys(tree).flatMap((key) =>
    key === "." ? [path.join(STEP)] : decode(tree[key] as JsonMap, [...path, key]),
  );
}

function encode(fields: string[]): JsonMap {
  const all = new Set(fields);
  const tree: JsonMap = {};
  for (const field of fields.toSorted()) {
    let node = tree;
    let path = "";
    for (const key of field.split(STEP)) {
      if (all.has(path)) node["."] = {};
      path = path ? `${path}${STEP}${key}` : key;
      node[key] ??= {};
      node = node[key] as JsonMap;
    }
  }
  return tree;
}
