import fc from "fast-check";
import { parseJson, sameJson } from "../json/json.js";
import { differences } from "./differences.js";
import { contentDifferences } from "./same-object.js";

const object = (kind, rest = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name: "a", ...metadata },
  ...rest,
});

test("names the smallest fields that differ, and tells null from absent", () => {
  expect(differences({ a: { b: 1, c: [1, 2] }, gone: null }, { a: { b: 1, c: [1, 3] }, constructor: 1 })).toEqual([
    { path: ["a", "c", 1], from: 2, to: 3 },
    { path: ["gone"], from: null, to: undefined },
    { path: ["constructor"], from: undefined, to: 1 },
  ]);
});

test("an item inserted into a list is one difference", () => {
  expect(differences(["a", "c", "d"], ["a", "b", "c", "d"])).toEqual([{ path: [1], from: undefined, to: "b" }]);
});

test("numbers are compared exactly, however they are spelt", () => {
  expect(differences(parseJson("[9007199254740993]"), parseJson("[9007199254740992]"))).toHaveLength(1);
  expect(differences(parseJson("[1.0]"), [1])).toEqual([]);
});

test("two values have differences exactly if they are not the same", () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(0, 1, "", null),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom("a", "__proto__"), tie("value")),
    ),
  }));
  const agrees = (a, b) => (differences(a, b).length === 0) === sameJson(a, b);
  fc.assert(fc.property(value, value, agrees), { seed: 1, numRuns: 1000 });
});

describe("the same object on two clusters", () => {
  const paths = (resource, live, wanted) =>
    contentDifferences(resource, live, wanted).map(({ path }) => path.join("."));

  test("may differ in what the server writes", () => {
    const live = object("Widget", { status: { a: 1 } }, { uid: "1", generation: 4, labels: {}, managedFields: [{}] });
    expect(paths("widgets.a.test", live, object("Widget", {}, { uid: "2", resourceVersion: "7" }))).toEqual([]);
    const template = (metadata) => object("Job", { spec: { template: { metadata } } });
    expect(paths("widgets.a.test", template({}), template({ creationTimestamp: null }))).toEqual([]);
    expect(
      paths("roles.rbac.authorization.k8s.io", object("Role", { rules: null }), object("Role", { rules: [] })),
    ).toEqual([]);
  });

  test("may not differ in an empty field of a custom resource", () => {
    const wanted = object("Widget", { spec: { rules: [], metadata: {} } });
    expect(paths("widgets.a.test", object("Widget", { spec: {} }), wanted)).toEqual(["spec.rules", "spec.metadata"]);
  });

  test("may have more finalizers, and not fewer", () => {
    const [one, two] = [["a"], ["b", "a"]].map((finalizers) => object("ConfigMap", {}, { finalizers }));
    expect(paths("configmaps", two, one)).toEqual([]);
    expect(paths("configmaps", one, two)).toEqual(["metadata.finalizers.1"]);
  });
});
