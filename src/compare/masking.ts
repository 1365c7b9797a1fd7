import { cloneJson, mapLeaves } from "../json/json.js";
import { formatPath, type Path, setAt, startsWith } from "../json/path.js";
import type { FieldDifference } from "../model/events.js";
import type { KubeObject } from "../model/object.js";
import type { Difference } from "./differences.js";
import { MASK, maskText } from "./masking-text.js";
import { mayBeCopy, secretValues } from "./masking-values.js";

export { MASK };

// Annotations too: kubectl and other appliers keep a whole copy of the object in one.
const SECRET_PARTS: Path[] = [["data"], ["stringData"], ["metadata", "annotations"]];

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
  const values = secretValues(object);
  for (const [key, value] of Object.entries(object.metadata.annotations ?? {})) {
    if (mayBeCopy(value) || maskText(value, values) !== value) setAt(copy, ["metadata", "annotations", key], MASK);
  }
  return copy;
}
