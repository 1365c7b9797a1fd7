import { compareNumber, LosslessNumber, parse, stringify } from "lossless-json";

export type JsonMap = Record<string, unknown>;

// A number that a double might not give back digit for digit. A match inside a string only costs speed.
const DELICATE_NUMBER = /[:,[]\s*(?:-?\d{16,}|-?\d+[.eE][\d.eE+-]+|-0)\s*[,}\]]/;

/** Parses a map or a list. Numbers that a double would alter are kept as their text. */
export function parseJson(text: string): unknown {
  return DELICATE_NUMBER.test(text) ? parse(text, null, { parseNumber: exactNumber }) : JSON.parse(text);
}

export function exactNumber(text: string): number | LosslessNumber {
  const number = Number(text);
  return String(number) === text ? number : new LosslessNumber(text);
}

export function stringifyJson(value: unknown, indent?: number): string {
  const text = JSON.stringify(value, null, indent);
  return text.includes('"isLosslessNumber":') ? (stringify(value, null, indent) as string) : text;
}

/** Sorted keys and Go's escapes: the bytes that Kubernetes' own controllers produce for a value. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (isExactNumber(value)) return value.toString();
  if (!isMap(value)) return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, unicodeEscape);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  const members = keys.sort().map((key) => `${canonicalJson(key)}:${canonicalJson(value[key])}`);
  return `{${members.join(",")}}`;
}

export function unicodeEscape(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

export function isExactNumber(value: unknown): value is LosslessNumber {
  return value instanceof LosslessNumber;
}

export function isMap(value: unknown): value is JsonMap {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !isExactNumber(value);
}

export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isMap(value) ? Object.keys(value).length === 0 : value === undefined || value === null;
}

/** `map[key]`, blind to what objects inherit: `constructor` and `__proto__` are legal keys. */
export function own(map: JsonMap, key: string): unknown {
  return Object.hasOwn(map, key) ? map[key] : undefined;
}

export function setOwn(map: JsonMap, key: string, value: unknown): void {
  Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

export function cloneJson<T>(value: T): T {
  return mapLeaves(value, (leaf) => leaf) as T;
}

/** A deep copy in which each string, number, boolean and null has passed through `convert`. */
export function mapLeaves(value: unknown, convert: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, convert));
  if (!isMap(value)) return convert(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, convert)]));
}

export function sameJson(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((x, i) => sameJson(x, b[i]));
  if (isMap(a)) {
    if (!isMap(b)) return false;
    const keys = Object.keys(a);
    return keys.length === Object.keys(b).length && keys.every((key) => sameJson(a[key], own(b, key)));
  }
  return isNumber(a) && isNumber(b) && compareNumber(String(a), String(b)) === 0;
}

function isNumber(value: unknown): boolean {
  return typeof value === "number" || isExactNumber(value);
}
