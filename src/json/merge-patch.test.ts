import fc from "fast-check";
import { nested, SEED } from "./json.fixture.js";
import { cloneJson, sameJson, stringifyJson } from "./json.js";
import { applyMergePatch, combinePatches, inversePatch, patchedPaths } from "./merge-patch.js";

const maps = (...leaves) =>
  fc.letrec((tie) => ({
    map: fc.dictionary(
      fc.constantFrom("a", "b", "__proto__"),
      fc.oneof({ maxDepth: 3 }, fc.constantFrom(...leaves), tie("map")),
    ),
  })).map;

function patched(target, patch) {
  const copy = cloneJson(target);
  applyMergePatch(copy, patch);
  return copy;
}

test.each([
  [
    { a: 1, b: 2 },
    { a: null, c: 3 },
    { b: 2, c: 3 },
  ],
  [{ a: [1, 2] }, { a: [null] }, { a: [null] }],
  [{ a: "text" }, { a: { b: { c: null } } }, { a: { b: {} } }],
])("%j patched with %j is %j", (target, patch, result) => expect(patched(target, patch)).toEqual(result));

test("the inverse undoes any patch", () => {
  const undone = (original, patch) =>
    sameJson(patched(patched(original, patch), inversePatch(original, patch)), original);
  fc.assert(fc.property(maps(1, "x", [1]), maps(2, null, [2]), undone), SEED);
});

test("combined patches set the fields of both", () => {
  const both = combinePatches({ spec: { a: 1, b: 1 } }, { spec: { b: null }, c: 2 });
  expect(both).toEqual({ spec: { a: 1, b: null }, c: 2 });
  expect(patchedPaths(both)).toEqual([["spec", "a"], ["spec", "b"], ["c"]]);
});

test("applies a patch of 10,000 levels", () => {
  expect(stringifyJson(patched({}, JSON.parse(nested(10_000))))).toBe(nested(10_000));
});
