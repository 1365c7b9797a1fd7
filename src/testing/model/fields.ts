import { getAt, listAt, textAt } from "../../json/path.js";
import { parseId } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import type { Write } from "../storage.js";
import { HOLD_FIELDS } from "./scene.js";

/** All that the model varies in an object, apart from its status. `pause` is the field that a hold sets. */
export const FIELDS = ["value", "note", "protected", "finalizers", "owners", "pause"] as const;
export type Field = (typeof FIELDS)[number];
export const CONTENT = FIELDS.filter((field) => field !== "pause");

/** Owners go by name, since their UIDs differ between clusters. */
export function fieldOf(id: string, object: KubeObject | undefined, field: Field): string | undefined {
  if (!object) return undefined;
  const { labels, annotations, ownerReferences = [] } = object.metadata;
  if (field === "note") return annotations?.note;
  if (field === "protected") return labels?.protected;
  if (field === "finalizers") return listAt(object, "metadata", "finalizers").join() || undefined;
  if (field === "owners")
    return (
      ownerReferences
        .map(({ kind, name }) => `${kind}/${name}`)
        .sort()
        .join() || undefined
    );
  if (field === "pause") return isHeld(id, object) ? "yes" : undefined;
  const data = textAt(object, "data", "value");
  return (data && object.kind === "Secret" ? atob(data) : data) ?? textAt(object, "spec", "value") ?? labels?.value;
}

export function isHeld(id: string, object: KubeObject | undefined): boolean {
  const hold = HOLD_FIELDS[parseId(id).resource];
  return hold !== undefined && getAt(object, ["spec", hold.key]) === hold.held;
}

export function differing(
  id: string,
  a: KubeObject | undefined,
  b: KubeObject | undefined,
  among: readonly Field[] = FIELDS,
): Field[] {
  return among.filter((field) => fieldOf(id, a, field) !== fieldOf(id, b, field));
}

/** A restore never takes a finalizer away. */
export function hasArrived(field: Field, wanted: string | undefined, found: string | undefined): boolean {
  return wanted === found || (field === "finalizers" && wanted === undefined);
}

export function isPresent(object: KubeObject | undefined): object is KubeObject {
  return object !== undefined && !object.metadata.deletionTimestamp;
}

/** Whether the write deletes its object, at once or once its finalizers allow. */
export function isDeletion({ before, after }: Write): boolean {
  return isPresent(before) && !isPresent(after);
}

/** A creation or a deletion sets every field. */
export function fieldsSetBy(write: Write, among: readonly Field[] = FIELDS): readonly Field[] {
  const { id, before, after } = write;
  return !before || !after || isDeletion(write) ? among : differing(id, before, after, among);
}

export function uidOf({ before, after }: Write): string | undefined {
  return (before ?? after)?.metadata.uid;
}

/** Whether kubestow sent the write, or a controller made it in answer to one of kubestow's deletions. */
export function isOurs(write: Write): boolean {
  return write.actor === "kubestow" || (write.cause?.actor === "kubestow" && isDeletion(write.cause));
}

export function describe(id: string, object: KubeObject | undefined): string {
  if (!object) return "absent";
  const fields = FIELDS.flatMap((field) =>
    fieldOf(id, object, field) ? `${field}=${fieldOf(id, object, field)}` : [],
  );
  return `{${[...fields, ...(isPresent(object) ? [] : ["terminating"])].join(" ")}}`;
}
