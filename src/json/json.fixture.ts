import fc from "fast-check";

export const SEED = { seed: 20262, numRuns: 300 };

const AWKWARD = [
  "__proto__",
  "constructor",
  "toJSON",
  "isLosslessNumber",
  "items",
  "kind",
  '"',
  "\\",
  '\\"',
  "}]",
  ":1.0,",
];
const NUMBERS = "9007199254740993 -9223372036854775808 1.0 1.50 1e3 1E+400 -0 0.1 1e-7 1e+21 123456789012345.678901";

export const anyText = fc.oneof(
  fc.constantFrom(...AWKWARD),
  fc.string({ unit: "binary" }),
  fc.string({ unit: fc.constantFrom("\\", '"', "a", "{", "]"), minLength: 30, maxLength: 70 }),
);

/** The compact text of any JSON value, with the keys and numbers that parsers get wrong. */
export const jsonText = fc.letrec((tie) => ({
  value: fc.oneof(
    { depthSize: "small" },
    fc.constantFrom("null", "true", "false", ...NUMBERS.split(" ")),
    fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }).map(String),
    anyText.map((text) => JSON.stringify(text)),
    fc.array(tie("value"), { maxLength: 4 }).map((items) => `[${items}]`),
    fc
      // JavaScript moves keys that look like indexes to the front.
      .uniqueArray(
        fc.tuple(
          anyText.filter((key) => !/^\d+$/.test(key)),
          tie("value"),
        ),
        { selector: ([key]) => key, maxLength: 4 },
      )
      .map((members) => `{${members.map(([key, value]) => `${JSON.stringify(key)}:${value}`)}}`),
  ),
})).value;

export const nested = (levels, leaf = "1") => `${'{"a":'.repeat(levels)}${leaf}${"}".repeat(levels)}`;

/** Any name that Kubernetes allows for some kind. */
export const legalName = fc
  .oneof(
    fc.string({ unit: "binary", minLength: 1 }),
    fc.string({ unit: fc.constantFrom("a", "é", "A"), minLength: 60, maxLength: 300 }),
    fc.constantFrom(
      "a",
      "A",
      "con",
      "NUL.x",
      "...",
      ".a",
      "a.",
      "a b",
      "system:a",
      "a\\b",
      "a#b?c",
      "-",
      "é",
      "e\u0301",
    ),
  )
  .filter((name) => !/^\.{1,2}$|[/%]/.test(name));
