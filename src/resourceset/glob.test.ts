import fc from "fast-check";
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
  ["shop-[a", /unclosed/],
  ["{a,b", /unclosed/],
  ["^shop-", /regular expression/],
  ["secrets,configmaps", /write a list/],
  ["a|b", /write a list/],
  ["apps/v1", /has a \//],
  ["+(a|aa)b", /repeats or nests/],
  ["{1..999999999}", /more than 256/],
  ["{a,b}".repeat(60), /more than 256/],
  ["*a".repeat(30), /wildcards/],
  ["a".repeat(600), /at most 512/],
])("refuses bad glob %#, quickly", (glob, message) => {
  const start = performance.now();
  expect(() => checkGlob(glob)).toThrow(message);
  expect(performance.now() - start).toBeLessThan(2000);
});

test("any text is refused, or matches the longest name in bounded time", () => {
  const text = fc.string({ unit: fc.constantFrom(..."aa**?[]{},.\\!@(|)-1"), maxLength: 24 });
  fc.assert(
    fc.property(text, (glob) => {
      try {
        checkGlob(glob);
      } catch (error) {
        return error instanceof SyntaxError;
      }
      const start = performance.now();
      globMatcher([glob])("a".repeat(253));
      return performance.now() - start < 2000;
    }),
    SEED,
  );
});
