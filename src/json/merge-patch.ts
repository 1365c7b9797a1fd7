import { cloneJson, isMap, type JsonMap, own, sameJson, setOwn } from "./json.js";
import { getAt, type Path } from "./path.js";

/** Applies an RFC 7386 merge patch in place. */
export function applyMergePatch(target: JsonMap, patch: JsonMap): void {
  // Grows as it is walked: a patch can be nested more deeply than the call stack allows.
  const levels = [{ into: target, changes: patch }];
  for (const { into, changes } of levels) {
    for (const [key, value] of Object.entries(changes)) {
      if (value === null) {
        delete into[key];
      } else if (isMap(value)) {
        if (!isMap(own(into, key))) setOwn(into, key, {});
        levels.push({ into: into[key] as JsonMap, changes: value });
      } else {
        setOwn(into, key, cloneJson(value));
      }
    }
  }
}

/** The merge patch that gives the fields of `patch` the values they have in `original`, "absent" included. */
export function inversePatch(original: unknown, patch: JsonMap): JsonMap {
  const entries = Object.entries(patch).map(([key, value]) => {
    const before = isMap(original) ? own(original, key) : undefined;
    return [key, isMap(value) && isMap(before) ? inversePatch(before, value) : (before ?? null)];
  });
  return Object.fromEntries(entries);
}

/** The path of each field that a merge patch sets or removes. */
export function patchedPaths(patch: JsonMap): Path[] {
  return Object.entries(patch).flatMap(([key, value]) =>
    isMap(value) ? patchedPaths(value).map((rest) => [key, ...rest]) : [[key]],
  );
}

/** Whether the patch would change nothing. */
export function hasValuesOf(object: unknown, patch: JsonMap): boolean {
  return patchedPaths(patch).every((path) => sameJson(getAt(object, path) ?? null, getAt(patch, path)));
}

/** One patch that sets the fields of both; `second` wins where they overlap. */
export function combinePatches(first: JsonMap, second: JsonMap): JsonMap {
  const entries = Object.entries(second).map(([key, value]) => {
    const earlier = own(first, key);
    return [key, isMap(earlier) && isMap(value) ? combinePatches(earlier, value) : value];
  });
  return { ...first, ...Object.fromEntries(entries) };
}
