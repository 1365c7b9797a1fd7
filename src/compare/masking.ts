import { cloneJson, isMap, mapLeaves } from "../json/json.js";
import { formatPath, getAt, type Path, setAt, startsWith } from "../json/path.js";
import type { FieldDifference } from "../model/events.js";
import type { KubeObject } from "../model/object.js";
import type { Difference } from "./differences.js";

export const MASK = "(hidden)";

// Annotations too: kubectl and other appliers keep a whole copy of the object in one.
const SECRET_PARTS: Path[] = [["data"], ["stringData"], ["metadata", "annotations"]];
const MIN_REDACTED_LENGTH = 4;

function isSecret(object: Pick<KubeObject, "kind">): boolean {
  return object.kind === "Secret";
}

function hide(value: unknown): unknown {
  return mapLeaves(value, () => MASK);
}

/** Of a Secret it keeps the keys, and none of the values. */
export function showable(object: Pick<KubeObject, "kind">, found: readonly Difference[]): FieldDifference[] {
  return found.map(({ path, from, to }) => {
    const isHidden = isSecret(object) && SECRET_PARTS.some((part) => startsWith(path, part) || startsWith(part, path));
    const side = (key: string, value: unknown) =>
      value === undefined ? {} : { [key]: isHidden ? hide(value) : value };
    return { path: formatPath(path), ...side("from", from), ...side("to", to) };
  });
}

/** A copy in which a Secret's values are hidden, along with any annotation that could hold them. */
export function masked(object: KubeObject): KubeObject {
  if (!isSecret(object)) return object;
  const copy = cloneJson(object);
  for (const key of ["data", "stringData"]) if (copy[key] !== undefined) copy[key] = hide(copy[key]);
  for (const [key, value] of Object.entries(object.metadata.annotations ?? {})) {
    const mayBeCopy = /^\s*[{[]|^H4sI/.test(value) || redact(value, object) !== value;
    if (mayBeCopy) setAt(copy, ["metadata", "annotations", key], MASK);
  }
  return copy;
}

/** A server's or a webhook's message, without the values of the Secrets that it is about. */
export function redact(message: string, ...objects: (KubeObject | undefined)[]): string {
  const values = objects.flatMap((object) => (object && isSecret(object) ? secretForms(object) : []));
  const worthHiding = values.filter((value) => value.length >= MIN_REDACTED_LENGTH).sort((a, b) => b.length - a.length);
  return worthHiding.reduce((text, value) => text.replaceAll(value, MASK), message);
}

function secretForms(secret: KubeObject): string[] {
  const valuesAt = (key: string) => {
    const map = getAt(secret, [key]);
    return isMap(map) ? Object.values(map).map(String) : [];
  };
  const plain = [
    ...valuesAt("data").map((value) => Buffer.from(value, "base64").toString()),
    ...valuesAt("stringData"),
  ];
  // Go prints text quoted, and bytes as a list of numbers.
  const printed = plain.flatMap((value) => [
    value.trim(),
    JSON.stringify(value).slice(1, -1),
    Buffer.from(value).join(" "),
  ]);
  return [...valuesAt("data"), ...printed];
}
