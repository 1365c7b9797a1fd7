import { isContainer, isMap } from "./json.js";
import { childOf, formatPath, getAt, type Path } from "./path.js";

/** A key, an index, or a wildcard: `[]` each list item, `[a=b]` those with that text, `*` each map value, `**` any depth. */
export type PatternStep = string | number | { each: "item" | "value" | "depth"; where?: [key: string, text: string] };
export type PathPattern = readonly PatternStep[];

export interface Found {
  path: Path;
  value: unknown;
  parent: unknown;
}

const STEP = /(?:^|(?<!^)\.)([^.[\]"'\s]+)|\[(0|[1-9]\d{0,8}|"(?:[^"\\\p{Cc}]|\\["\\])*"|'[^']*'|\w+=[\w./-]+|\*?)\]/uy;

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

export function formatPattern(pattern: PathPattern): string {
  const parts = pattern.map((step) => {
    if (typeof step !== "object") return formatPath(["_", step]).slice(1);
    return { item: `[${step.where?.join("=") ?? ""}]`, value: ".*", depth: ".**" }[step.each];
  });
  return parts.join("").replace(/^\./, "");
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
  const [, key, text] = /^(\w+)=(.+)/.exec(inner) ?? [];
  if (key && text) return { each: "item", where: [key, text] };
  return JSON.parse(inner) as string | number;
}

/** A value, and how far along a pattern it lies. */
class Place implements Found {
  constructor(
    readonly value: unknown,
    readonly stepsDone: number,
    readonly above?: Place,
    readonly key: string | number = "",
  ) {}

  get parent(): unknown {
    return this.above?.value;
  }

  get path(): Path {
    const keys: (string | number)[] = [];
    for (let place: Place = this; place.above; place = place.above) keys.push(place.key);
    return keys.reverse();
  }
}

/** Every value that the pattern leads to. It does not recurse, since an object may be nested 10,000 levels deep. */
export function findAll(root: unknown, pattern: PathPattern): Found[] {
  const found: Found[] = [];
  if (!hasStart(root, pattern)) return found;
  const todo = [new Place(root, 0)];
  for (let place = todo.pop(); place; place = todo.pop()) {
    const { value, stepsDone } = place;
    const step = pattern[stepsDone];
    if (step === undefined) {
      found.push(place);
      continue;
    }
    const anyDepth = typeof step === "object" && step.each === "depth";
    for (const key of keysFor(step, value).reverse()) {
      const child = childOf(value, key);
      if (child === undefined || child === null) continue;
      // Below a leaf there is nothing for a later step to find.
      if (anyDepth && stepsDone < pattern.length - 1 && !isContainer(child)) continue;
      todo.push(new Place(child, anyDepth ? stepsDone : stepsDone + 1, place, key));
    }
    if (anyDepth) todo.push(new Place(value, stepsDone + 1, place.above, place.key));
  }
  return found;
}

/** Whether the keys before the first wildcard are there. Mostly they are not, and this is quick to tell. */
function hasStart(root: unknown, pattern: PathPattern): boolean {
  let value = root;
  for (const step of pattern) {
    if (typeof step === "object") break;
    value = childOf(value, step);
  }
  return value !== undefined && value !== null;
}

/** The places that any of these patterns, as users write them, leads to. */
export function findPaths(root: unknown, patterns: readonly string[]): Path[] {
  return patterns.flatMap((pattern) => findAll(root, parsePathPattern(pattern)).map(({ path }) => path));
}

function keysFor(step: PatternStep, value: unknown): (string | number)[] {
  if (typeof step !== "object") return [step];
  const { where } = step;
  if (Array.isArray(value) && where) return [...value.keys()].filter((at) => passes(value[at], where));
  if (Array.isArray(value)) return step.each === "value" ? [] : [...value.keys()];
  if (!isMap(value) || step.each === "item") return [];
  // Often the larger half of an object, and never a place for a value.
  return Object.keys(value).filter((key) => step.each === "value" || key !== "managedFields");
}

/** As in a field selector, a number or a boolean is compared by its text. */
function passes(item: unknown, [key, text]: [string, string]): boolean {
  const value = childOf(item, key) ?? "";
  return !isContainer(value) && String(value) === text;
}

/** Whether the pattern leads to the value at this path. A step such as `[name=a]` needs the `root` to look in. */
export function leadsTo(pattern: PathPattern, path: Path, root?: unknown): boolean {
  const anyDepth = pattern.findIndex((step) => typeof step === "object" && step.each === "depth");
  const spare = path.length - pattern.length;
  if (anyDepth < 0 ? spare !== 0 : spare < -1) return false;
  return pattern.every((step, index) => {
    const at = index > anyDepth ? index + spare : index;
    const key = path[at];
    if (typeof step !== "object") return step === key;
    if (step.where && !passes(getAt(root, path.slice(0, at + 1)), step.where)) return false;
    return step.each === "depth" || (step.each === "item") === (typeof key === "number");
  });
}
