import fc from "fast-check";
import { SEED } from "../json/json.fixture.js";
import { labelMatcher } from "../resourceset/label-selector.js";
import { matcherOf } from "../resourceset/selector.js";
import { isStored, listingsFor } from "./listings.js";

const served = (resource, verbs = ["get", "list", "create"]) => ({
  resource,
  kind: "Kind",
  namespaced: true,
  aliases: [],
  versions: [{ name: "v1", verbs }],
});
const SECRETS = served("secrets");
const EXISTING = ["a1", "a2", "b", "c", "d"];
const plan = (selectors, scope = {}, type = SECRETS) =>
  listingsFor(type, selectors.map(matcherOf), scope).map(({ type: _, ...listing }) => listing);

test("whatever the selectors, each wanted object is in one listing, and no object in two", () => {
  const some = (...choices) => fc.array(fc.constantFrom(...choices), { minLength: 1, maxLength: 3 });
  const namespaces = some("a1", "b", "a*", "{a1,c}", "*");
  const shape = { namespaces, names: some("x", "y", "x*"), labels: fc.constantFrom("k=v", "!k") };
  const scopes = fc.record({ only: namespaces, existing: fc.constant(EXISTING) }, { requiredKeys: [] });
  const objects = EXISTING.flatMap((namespace) =>
    ["x", "xx", "y"].flatMap((name) => [{}, { k: "v" }].map((labels) => ({ metadata: { namespace, name, labels } }))),
  );
  const check = (selectors, scope) => {
    const listings = plan(selectors, scope);
    for (const object of objects) {
      const { namespace, name, labels } = object.metadata;
      const showing = listings.filter(
        (one) =>
          (one.namespace ?? namespace) === namespace &&
          (one.names?.includes(name) ?? true) &&
          labelMatcher(one.labels ?? "")(labels),
      );
      const inScope = matcherOf({ namespaces: scope.only }).matches(SECRETS, object);
      const isWanted = inScope && selectors.some((selector) => matcherOf(selector).matches(SECRETS, object));
      if (showing.length > 1 || (isWanted && showing.length === 0)) return false;
    }
    return true;
  };
  fc.assert(fc.property(fc.array(fc.record(shape, { requiredKeys: [] }), { maxLength: 4 }), scopes, check), SEED);
});

test.each([
  [
    [{ namespaces: ["b"] }, { namespaces: ["b", "c"], labels: "k" }],
    {},
    [{ namespace: "b" }, { namespace: "c", labels: "k" }],
  ],
  [[{ namespaces: ["b"] }, { labels: "k" }], {}, [{}]],
  [[{ namespaces: ["a*"] }], { existing: EXISTING }, [{ namespace: "a1" }, { namespace: "a2" }]],
  [[{ namespaces: ["b", "b/c"], names: ["x", "..", "a/b"] }], {}, [{ namespace: "b", names: ["x"] }]],
  [[{}], { only: ["b"] }, [{ namespace: "b" }]],
  [[{ resources: ["configmaps"] }], {}, []],
])("%j in %j is read as %j", (selectors, scope, listings) => expect(plan(selectors, scope)).toEqual(listings));

test("a kind without `list` is read by its exact names, and asked for the rest all the same", () => {
  const selectors = [{ namespaces: ["b"], names: ["x"] }, { namespaces: ["b"] }];
  expect(plan(selectors, {}, served("secrets", ["get", "create"]))).toEqual([
    { namespace: "b", names: ["x"] },
    { namespace: "b" },
  ]);
});

test("computed kinds are not stored", () => {
  const types = [
    SECRETS,
    served("pods.metrics.k8s.io"),
    served("as.custom.metrics.k8s.io"),
    served("bindings", ["create"]),
  ];
  expect(types.filter(isStored)).toEqual([SECRETS]);
});
