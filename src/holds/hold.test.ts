import fc from "fast-check";
import { SEED } from "../json/json.fixture.js";
import { cloneJson } from "../json/json.js";
import { applyMergePatch, hasValuesOf } from "../json/merge-patch.js";
import { isUnfinished } from "../model/field-ownership.js";
import { holdOn, releasePatch, unhold } from "./hold.js";

const maps = fc.letrec((tie) => ({
  map: fc.dictionary(
    fc.constantFrom("a", "b", "c"),
    fc.oneof({ maxDepth: 3 }, fc.constantFrom(true, false, 0, 2, "", "x", [], [1]), tie("map")),
    { noNullPrototype: true },
  ),
})).map;

const farm = (spec, metadata = {}) => ({ apiVersion: "v1", kind: "Farm", metadata: { name: "a", ...metadata }, spec });
const PAUSED = { spec: { paused: true } };

function held(truth, patch) {
  const object = cloneJson(truth);
  applyMergePatch(object, patch);
  return { object, hold: holdOn("farms/a", "v1", truth, patch) };
}

test("any hold is undone exactly, and a second release has nothing to do", () => {
  const property = fc.property(maps, maps, (spec, patch) => {
    const { object, hold } = held(farm(spec), { spec: patch });
    expect(hasValuesOf(object, hold.held)).toBe(true);
    unhold(object, hold);
    expect(object).toEqual(farm(spec));
    expect(releasePatch(object, hold)).toEqual({});
  });
  fc.assert(property, SEED);
});

test("what somebody has changed since the hold stays", () => {
  const { object, hold } = held(farm({ replicas: 3 }), {
    spec: { replicas: 0 },
    metadata: { annotations: { held: "" } },
  });
  applyMergePatch(object, { spec: { replicas: 5 }, metadata: { annotations: { theirs: "x" } } });
  unhold(object, hold);
  expect(object).toEqual(farm({ replicas: 5 }, { annotations: { theirs: "x" } }));
});

test("the held field goes back to its manager, and the generation to what the status speaks of", () => {
  const owning = (manager, operation, ...fields) => ({
    manager,
    operation,
    fieldsV1: { "f:spec": Object.fromEntries(fields.map((field) => [`f:${field}`, {}])) },
  });
  const truth = farm({ paused: false }, { generation: 4, managedFields: [owning("flux", "Apply", "size", "paused")] });
  const managedFields = [owning("flux", "Apply", "size"), owning("kubestow", "Update", "paused")];
  const object = farm({ paused: true }, { generation: 5, managedFields });
  unhold(object, holdOn("farms/a", "v1", truth, PAUSED));
  expect(object).toEqual(truth);
});

test("a Secret's data never gets into the record", () => {
  expect(() => holdOn("secrets/shop/a", "v1", farm({}), { data: null })).toThrow("its record is not secret");
});

test("a hold alone does not mark an object as half restored", () => {
  const marked = (fieldsV1) => farm({}, { managedFields: [{ manager: "kubestow", operation: "Update", fieldsV1 }] });
  const paths = [["spec", "paused"]];
  expect(isUnfinished(marked({ "f:spec": { ".": {}, "f:paused": {} } }), paths)).toBe(false);
  expect(isUnfinished(marked({ "f:spec": { "f:paused": {}, "f:size": {} } }), paths)).toBe(true);
  expect(isUnfinished(marked({ "f:status": {} }), paths)).toBe(true);
  expect(isUnfinished(marked({ "f:spec": { "f:paused": {} } }))).toBe(true);
});
