import fc from "fast-check";
import { minimatch } from "minimatch";
import { checkGlob, globMatcher, literalsOf } from "./glob.js";
import { SEED } from "./sets.fixture.js";

test.each([
  ["shop-*", "shop-", true],
  ["shop-*", "my-shop-a", false],
  ["shop", "Shop", false],
  ["*", ".hidden", true],
  ["#*", "#a", true],
  ["!a*", "b", false],
  ["a?c", "a:c", true],
  ["{a,b}-[0-9]", "b-7", true],
  ["node-{1..3}", "node-4", false],
  ["@(a|b)", "b", true],
  ["a\\*", "a*", true],
  ["a\\*", "ab", false],
  ["\\{a,b\\}", "a", false],
])("%s on %s is %s", (glob, name, expected) => {
  expect(globMatcher([glob])(name)).toBe(expected);
});

test("names are literal only where no glob has a wildcard", () => {
  expect(literalsOf(["{a,b}-x", "c"])).toEqual(["a-x", "b-x", "c"]);
  expect(literalsOf(["a", "b*"])).toBeUndefined();
});

test.each([
  "shop-[a",
  "{a,b",
  "^shop-",
  "secrets,configmaps",
  "a|b",
  "apps/v1",
  // Expanding or matching these would not end.
  "+(a|aa)b",
  "{1..999999999}",
  "{a,b}".repeat(60),
  "*a".repeat(30),
  "a".repeat(600),
])("refuses bad glob %#", (glob) => {
  expect(() => checkGlob(glob)).toThrow(SyntaxError);
});

test("any text is refused, or can be matched against the longest name", () => {
  const text = fc.string({ unit: fc.constantFrom(..."aa**?[]{},.\\!@(|)-1"), maxLength: 24 });
  fc.assert(
    fc.property(text, (glob) => {
      try {
        checkGlob(glob);
      } catch (error) {
        return error instanceof SyntaxError;
      }
      return typeof globMatcher([glob])("a".repeat(253)) === "boolean";
    }),
    SEED,
  );
});

test("a list of globs matches what minimatch says of any of them", () => {
  const piece = fc.constantFrom(
    "a",
    "b",
    ".",
    "-",
    ":",
    "*",
    "**",
    "?",
    "[ab]",
    "[!a]",
    "\\*",
    "\\a",
    "@(a|b)",
    "!(a)",
    "{a,}",
  );
  const globs = fc.array(fc.string({ unit: piece, minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 3 });
  const names = fc.array(fc.string({ unit: fc.constantFrom(..."ab.-:*"), maxLength: 4 }), { minLength: 30 });
  const check = (list, texts) => {
    const isMatch = (text) => list.some((glob) => minimatch(text, glob, { dot: true, nonegate: true }));
    expect(texts.filter(globMatcher(list))).toEqual(texts.filter(isMatch));
  };
  fc.assert(fc.property(globs, names, check), { ...SEED, numRuns: 3000 });
});
