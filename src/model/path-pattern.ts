import { isMap } from "./json.js";
import { childOf, type Path } from "./path.js";

/** A key, an index, or a wildcard: `[]` each list item, `*` each map value, `**` any depth. */
export type PatternStep = string | number | { each: "item" | "value" | "depth" };
export type PathPattern = readonly PatternStep[];

export interface Found {
  path: Path;
  value: unknown;
  parent: unknown;
}

const STEP = /(?:^|(?<!^)\.)([^.[\]"'\s]+)|\[(0|[1-9]\d{0,8}|"(?:[^"\\\p{Cc}]|\\["\\])*"|'[^']*'|\*?)\]/uy;

/** Parses `spec.volumes[].secret.name` or `metadata.labels["a.b/c"]`; throws a SyntaxError. */
export function parsePathPattern(text: string): PathPattern {
  const steps: PatternStep[] = [];
  STEP.lastIndex = 0;
  do {
    const at = STEP.lastIndex;
    const match = STEP.exec(text);
    if (!match)
      throw new SyntaxError(`"${text}" is not a path (at character ${at + 1}); write it like spec.items[].name`);
    steps.push(match[1] === undefined ? bracketStep(match[2] ?? "") : plainStep(match[1]));
  } while (STEP.lastIndex < text.length);
  if (steps.filter((step) => typeof step === "object" && step.each === "depth").length > 1) {
    throw new SyntaxError(`"${text}" has more than one **`);
  }
  return steps;
}

function plainStep(word: string): PatternStep {
  if (word === "*") return { each: "value" };
  if (word === "**") return { each: "depth" };
  if (word.includes("*")) throw new SyntaxError(`"${word}": in a path, * stands for a whole key`);
  return word;
}

function bracketStep(inner: string): PatternStep {
  if (inner === "" || inner === "*") return { each: "item" };
  if (inner.startsWith("'")) return inner.slice(1, -1);
  return JSON.parse(inner) as string | number;
}

/** Every value that the pattern leads to. */
export function findAll(root: unknown, pattern: PathPattern): Found[] {
  const found: Found[] = [];
  const path: (string | number)[] = [];
  const visit = (value: unknown, parent: unknown, index: number): void => {
    const step = pattern[index];
    if (value === undefined || value === null) return;
    if (step === undefined) {
      found.push({ path: [...path], value, parent });
      return;
    }
    const anyDepth = typeof step === "object" && step.each === "depth";
    if (anyDepth) visit(value, parent, index + 1);
    for (const key of keysFor(step, value)) {
      path.push(key);
      visit(childOf(value, key), value, anyDepth ? index : index + 1);
      path.pop();
    }
  };
  visit(root, undefined, 0);
  return found;
}

function keysFor(step: PatternStep, value: unknown): Iterable<string | number> {
  if (typeof step !== "object") return [step];
  if (Array.isArray(value)) return step.each === "value" ? [] : value.keys();
  if (!isMap(value) || step.each === "item") return [];
  // Often the larger half of an object, and never a place for a value.
  return Object.keys(value).filter((key) => step.each === "value" || key !== "managedFields");
}
