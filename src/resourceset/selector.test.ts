import fc from "fast-check";
import { BUILTIN_TYPES } from "../model/builtin-types.js";
import { parseId } from "../model/id.js";
import { loadKubernetesRules } from "./kubernetes-rules.js";
import { coveringOf, matcherOf, matches } from "./selector.js";
import { objectAt, SEED, TYPES } from "./sets.fixture.js";

const covered = (selector) => TYPES.all.filter(matcherOf(selector).coversType).map(({ resource }) => resource);

test.each([
  ["Secret", ["secrets"]],
  ["deploy", ["deployments.apps"]],
  ["deployments.v1.apps", ["deployments.apps"]],
  ["widgets", ["widgets.example.test", "widgets.other.test"]],
  ["WD.example.test", ["widgets.example.test"]],
  ["services", ["services", "services.other.test"]],
  ["services.", ["services"]],
  ["*.Example.test", ["widgets.example.test", "pools.example.test"]],
  ["{cm,pool}", ["configmaps", "pools.example.test"]],
])("the resource %s names %j", (word, expected) => {
  expect(covered({ resources: [word] })).toEqual(expected);
});

test("crdLabels selects kinds, and namespaces only namespaced ones", () => {
  expect(covered({ crdLabels: "tier=gold" })).toEqual(["widgets.example.test"]);
  expect(covered({ resources: ["*.example.test"], namespaces: ["*"] })).toEqual(["widgets.example.test"]);
});

test.each([
  [{}, true],
  [{ resources: ["cm"] }, false],
  [{ namespaces: ["other"] }, false],
  [{ names: ["b"] }, false],
  [{ labels: "app=db" }, false],
  [{ fields: "type=tls" }, false],
  [{ except: [{ names: ["a"] }] }, false],
  [{ except: [{ names: ["a"], except: [{ labels: "app" }] }] }, true],
])("every key must hold: with %j it is %s", (change, expected) => {
  const all = { resources: ["secrets"], namespaces: ["s*"], names: ["a"], labels: "app=web", fields: "type=Opaque" };
  const entry = objectAt("secrets/shop/a", { labels: { app: "web" }, type: "Opaque" });
  expect(matches({ ...all, ...change }, ...entry)).toBe(expected);
});

test("literal names and labels narrow a list; wildcards do not", () => {
  const { narrowing } = matcherOf({ namespaces: ["{a,b}"], names: ["x*"], labels: " app=web " });
  expect(narrowing).toEqual({ namespaces: ["a", "b"], names: undefined, labels: "app=web" });
});

test("no shortcut contradicts the full match", () => {
  const some = (...words) => fc.subarray(words, { minLength: 1 });
  const keys = {
    resources: some("secrets", "pools", "*.test"),
    namespaces: some("a", "b*"),
    names: some("a", "b*"),
    labels: fc.constantFrom("", "app", "!app"),
    fields: fc.constantFrom("", "type=x"),
  };
  const optional = (shape) => fc.record(shape, { requiredKeys: [] });
  const selectors = optional({ ...keys, except: fc.array(optional(keys), { maxLength: 2 }) });
  const ids = fc.constantFrom("secrets/a/a", "secrets/b/c", "widgets.other.test/c/b", "pools.example.test/a");
  const bodies = optional({ labels: fc.constant({ app: "web" }), type: fc.constant("x") });

  const property = fc.property(selectors, ids, bodies, (selector, id, body) => {
    const [type, object] = objectAt(id, body);
    const matcher = matcherOf(selector);
    const result = matcher.matches(type, object);
    expect([result, undefined]).toContain(matcher.matchesId(type, parseId(id)));
    if (matcher.coversWholeType(type)) expect(result).toBe(true);
    if (result) expect(matcher.narrowing.names ?? [object.metadata.name]).toContain(object.metadata.name);
  });
  fc.assert(property, SEED);
});

test("passing over rules by the names of their kinds loses none", async () => {
  const { always, references, products } = await loadKubernetesRules();
  const words = [
    "Secret",
    "deploy",
    "deployments.v1.apps",
    "WD.example.test",
    "services.",
    "{cm,pool}",
    "*.other.test",
  ];
  const selectors = [
    ...words.map((word) => ({ resources: [word] })),
    ...[...always.sorts, ...always.copies].map(({ match }) => match),
    ...[...references, ...products].map(({ from }) => from),
  ];
  const covering = coveringOf(selectors, (selector) => selector);
  for (const type of [...TYPES.all, ...BUILTIN_TYPES])
    expect(covering(type)).toEqual(selectors.filter((selector) => matcherOf(selector).coversType(type)));
});
