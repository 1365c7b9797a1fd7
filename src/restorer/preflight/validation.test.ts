import type { JsonMap } from "../../json/json.js";
import { CelRules } from "./cel-rules.js";
import { applyDefaults, validate } from "./validation.js";

let cel: CelRules;
beforeAll(async () => {
  cel = await CelRules.load();
});

const ruled = (rule: string, properties: JsonMap = {}, more: JsonMap = {}) => ({
  type: "object",
  properties,
  "x-kubernetes-validations": [{ rule, ...more }],
});
const TIME = { type: "string", format: "date-time" };

test.each<[JsonMap, unknown, unknown]>([
  [{ type: "integer" }, 1, 1.5],
  [{ "x-kubernetes-int-or-string": true }, "5%", true],
  [{ minimum: 1, exclusiveMinimum: true }, 2, 1],
  [{ multipleOf: 5 }, 10, 11],
  [{ enum: ["a"], nullable: true }, null, "b"],
  [{ maxLength: 1 }, "😀", "ab"],
  [{ pattern: "^(?i)\\pL+\\z" }, "Äb", "a1"],
  [{ pattern: "^(a+)+$" }, "aa", `${"a".repeat(100)}b`],
  [{ format: "ipv4" }, "10.0.0.1", "db"],
  [{ minItems: 1, items: { type: "string" } }, ["a"], [1]],
  [
    { "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"] },
    [{ k: 1 }, { k: 2 }],
    [{ k: 1, a: 1 }, { k: 1 }],
  ],
  [{ required: ["a", "b"], properties: { a: { default: 1 }, b: {} } }, { b: 1 }, { b: null }],
  [{ additionalProperties: { maximum: 1 } }, { a: 1 }, { a: 2 }],
  [{ oneOf: [{ required: ["a"] }, { required: ["b"] }] }, { a: 1 }, { a: 1, b: 1 }],
  [{ not: { required: ["a"] } }, {}, { a: 1 }],
  [ruled("self.a / 2 == 1", { a: { type: "integer" } }), { a: 3 }, { a: 4 }],
  [ruled("self.owner != ''", { owner: {} }), { owner: "a" }, {}],
  [
    ruled("has(self.x__dash__y) && has(self.__namespace__)", { "x-y": {}, namespace: {} }),
    { "x-y": 1, namespace: 1 },
    {},
  ],
  [ruled("self.a.matches('(?i)^x.matches\\\\(')"), { a: "X.matches(" }, { a: "y" }],
  [
    ruled("self.a < self.b", { a: TIME, b: TIME }),
    { a: "2020-01-01T02:00:00+05:00", b: "2020-01-01T00:00:00Z" },
    { a: "2021-01-01T00:00:00Z", b: "2020-01-01T00:00:00Z" },
  ],
  [ruled("oldSelf.hasValue() || self.a == 1", {}, { optionalOldSelf: true }), { a: 1 }, { a: 2 }],
])("%j accepts %j and refuses %j", (schema, good, bad) => {
  const faultsOf = (value: unknown) => {
    applyDefaults(value, schema);
    return validate(value, schema, cel).faults;
  };
  expect(faultsOf(good)).toEqual([]);
  expect(faultsOf(bad)).toHaveLength(1);
});

test.each<[JsonMap, unknown]>([
  [ruled("self.absent == 1 || isIP(self.a)"), { a: "db" }],
  [ruled("not a rule ("), {}],
  [ruled("self.a == ['x', 'y']", { a: { "x-kubernetes-list-type": "set" } }), { a: ["y", "x"] }],
  [ruled("self.a.lowerAscii() == 'Éa'"), { a: "ÉA" }],
  [ruled("self.a.indexOf('b') == 1"), { a: "😀b" }],
  [{ pattern: "(?<=a)(" }, "b"],
  [{ not: { format: "hostname" } }, "a b"],
])("what cannot be checked of %j is no fault", (schema, value) => {
  expect(validate(value, schema, cel)).toEqual({ faults: [], isSure: false });
});

test("a fault names the field and the rule, and not the value", () => {
  const { faults } = validate({ keys: ["hunter2"] }, { properties: { keys: { items: { pattern: "^x" } } } }, cel);
  expect(faults).toEqual([{ path: ["keys", 0], problem: "must match ^x" }]);
});
