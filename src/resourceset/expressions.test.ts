import fc from "fast-check";
import { formatPath } from "../json/path.js";
import { findAll, parsePathPattern } from "../json/path-pattern.js";
import { fieldMatcher } from "./field-selector.js";
import { labelMatcher } from "./label-selector.js";
import { compileRegex } from "./regex.js";
import { SEED } from "./sets.fixture.js";
import { compileTemplate } from "./template.js";

const labels = { app: "web", "a.test/size": "10", empty: "" };
const object = {
  type: "a,b",
  metadata: { name: "shop", labels },
  spec: { replicas: 0, paused: false, ports: [{ port: 80 }, { port: 443 }], deep: { er: { port: 1 } } },
};
const scope = { value: "db", object, settings: { home: "far" } };

describe("label selectors", () => {
  test.each([
    "",
    "app",
    "!tier",
    "app=web",
    "app == web",
    "tier!=x",
    "empty=",
    "app in (db, web),!x",
    "tier notin (a)",
    "a.test/size>9",
    "!constructor",
  ])("%j matches", (selector) => expect(labelMatcher(selector)(labels)).toBe(true));
  test.each(["tier", "!empty", "tier=", "app!=web", "app notin (web)", "app=web,tier", "a.test/size<10", "app>1"])(
    "%j does not match",
    (selector) => expect(labelMatcher(selector)(labels)).toBe(false),
  );
  test.each([
    "app: web",
    "app=web,",
    "app in web",
    "app in (a",
    "=web",
    "app=a b",
    "app=*",
    "size>x",
    `a=${"b".repeat(64)}`,
  ])("%j is refused", (selector) => expect(() => labelMatcher(selector)).toThrow(/not a label selector/));
});

describe("field selectors", () => {
  test.each([
    "",
    "spec.replicas=0",
    ".spec.paused==false",
    "spec.absent=",
    "spec.deep!=",
    "spec.ports[].port=443",
    "type=a\\,b,metadata.name!=x",
    'metadata.labels["a.test/size"]=10',
    "metadata.labels.empty?,spec.paused?",
  ])("%j matches", (selector) => expect(fieldMatcher(selector)(object)).toBe(true));
  test.each(["spec.replicas=", "spec.ports[].port!=80", "metadata.name=shop,type=a", "spec.absent?", "constructor?"])(
    "%j does not match",
    (selector) => expect(fieldMatcher(selector)(object)).toBe(false),
  );
  test.each(["type", "type=a,", "=a", "type in (a)", "a..b=c", "a?b"])("%j is refused", (selector) => {
    expect(() => fieldMatcher(selector)).toThrow(SyntaxError);
  });
});

describe("paths", () => {
  const valuesAt = (root, path) => findAll(root, parsePathPattern(path)).map(({ value }) => value);

  test.each([
    ["spec.ports[].port", [80, 443]],
    ["spec.ports[1].port", [443]],
    ["spec.ports.*.port", []],
    ["spec.deep.*.port", [1]],
    ["**.port", [80, 443, 1]],
    ["metadata.labels['a.test/size']", ["10"]],
    ["metadata.name.length", []],
  ])("%s leads to %j", (path, expected) => expect(valuesAt(object, path)).toEqual(expected));

  test.each(["", "a.", "a[", "a[x]", "a b", "a.*Ref", "**.a.**"])("%j is refused", (path) => {
    expect(() => parsePathPattern(path)).toThrow(SyntaxError);
  });

  test("a printed path reads back", () => {
    const path = fc.array(fc.oneof(fc.string(), fc.nat(99)), { minLength: 1 });
    fc.assert(
      fc.property(path, (steps) => void expect(parsePathPattern(formatPath(steps))).toEqual(steps)),
      SEED,
    );
  });
});

describe("templates", () => {
  test.each([
    ["{value}-ca", "db-ca"],
    ["{metadata.name}.{settings.home}", "shop.far"],
    ["{spec.absent | metadata.labels.empty | value}", "db"],
    ["x-{spec.absent}", undefined],
    ["{spec.deep}", undefined],
  ])("%s gives %s", (template, expected) => expect(compileTemplate(template)(scope)).toBe(expected));

  test.each(["{value", "a}", "{}", "{{value}}"])("%j is refused", (template) => {
    expect(() => compileTemplate(template)).toThrow(SyntaxError);
  });
});

test("regular expressions are Go's: no look-ahead, and no backtracking", () => {
  expect(() => compileRegex("(?=a)")).toThrow(SyntaxError);
  expect(compileRegex("^(a+)+$").test(`${"a".repeat(250)}!`)).toBe(false);
});

test.each([
  ["label selector", (text) => labelMatcher(text)(labels)],
  ["field selector", (text) => fieldMatcher(text)(object)],
  ["path", (text) => findAll(object, parsePathPattern(text))],
  ["template", (text) => compileTemplate(text)(scope)],
  ["regular expression", (text) => compileRegex(text).test("shop")],
])("any text is a %s, or a SyntaxError", (_, run) => {
  const unit = fc.constantFrom(..."a0.,=!?*[](){}|\\\"' <", "spec", "value", " in ", "**", "__proto__");
  const property = fc.property(fc.string({ unit, maxLength: 10 }), (text) => {
    try {
      run(text);
    } catch (error) {
      expect(error.name).toBe("SyntaxError");
    }
  });
  fc.assert(property, SEED);
});
