import { braceExpand, Minimatch } from "minimatch";
import { lazily } from "../model/collections.js";

// Object names may start with a dot, # or !, and mean nothing by it. Braces are expanded beforehand, and only once.
const OPTIONS = { dot: true, nobrace: true, nocomment: true, nonegate: true, platform: "linux" } as const;
const MAX_LENGTH = 512;
const MAX_ALTERNATIVES = 256;
const MAX_STARS = 6;

export function isLiteral(glob: string): boolean {
  return !/[*?[\]{}\\]|[+@!]\(/.test(glob);
}

/** Throws a SyntaxError for a glob that is broken, or whose matching could take unbounded time. */
export function checkGlob(glob: string): void {
  if (glob.length > MAX_LENGTH) throw new SyntaxError(`a glob may have at most ${MAX_LENGTH} characters`);
  const bare = glob.replace(/\\./g, "");
  if (/\[[^\]]*$/.test(bare) || occurrences(bare, "{") !== occurrences(bare, "}")) {
    throw new SyntaxError(`the glob "${glob}" has an unclosed bracket; close it, or escape it with \\`);
  }
  if (/^\^|\$$/.test(bare))
    throw new SyntaxError(`"${glob}" looks like a regular expression; write a glob, such as shop-*`);
  if (/[,|]/.test(bare.replace(/\{.*\}|[*+?@!]\(.*\)|\[.*\]/g, "")))
    throw new SyntaxError(`"${glob}" is read as one name; write a list, or {a,b}`);
  if (bare.includes("/")) throw new SyntaxError(`the glob "${glob}" has a /, which no name has`);
  if (/[*+]\(|[?@!]\([^)]*\(/.test(bare))
    throw new SyntaxError(`the glob "${glob}" repeats or nests a group; use {a,b} or *`);
  const alternatives = alternativesOf(glob);
  if (alternatives.length > MAX_ALTERNATIVES) {
    throw new SyntaxError(`the glob "${glob}" expands to more than ${MAX_ALTERNATIVES} names; use *`);
  }
  if (alternatives.some((one) => (one.match(/\*+|[?@!]\(/g) ?? []).length > MAX_STARS)) {
    throw new SyntaxError(`the glob "${glob}" has more than ${MAX_STARS} wildcards; split it`);
  }
}

function occurrences(text: string, character: string): number {
  return text.split(character).length - 1;
}

/** `{a,b}-*` is `a-*` and `b-*`. */
export function alternativesOf(glob: string): string[] {
  return braceExpand(glob, { braceExpandMax: MAX_ALTERNATIVES + 1 });
}

/** The names that a list of globs gives in full, with no wildcard. */
export function inFull(globs: readonly string[] = []): string[] {
  return globs.flatMap(alternativesOf).filter(isLiteral);
}

/** The names in a list of globs, unless one of them has a wildcard. */
export function literalsOf(globs: readonly string[] | undefined): string[] | undefined {
  const names = globs?.flatMap(alternativesOf);
  return names?.every(isLiteral) ? names : undefined;
}

export function globMatcher(globs: readonly string[]): (text: string) => boolean {
  const alternatives = globs.flatMap(alternativesOf);
  const literals = new Set(alternatives.filter(isLiteral));
  const others = alternatives.filter((glob) => !isLiteral(glob));
  if (others.length === 0) return (text) => literals.has(text);
  // Every object meets hundreds of globs, and its first and last letters rule out nearly all of them.
  const ends = new RegExp(`^(?:${others.map(endsOf).join("|")})/*$`, "s");
  const isMatch = lazily(() => {
    const patterns = others.map((glob) => new Minimatch(glob, OPTIONS));
    return (text: string) => patterns.some((one) => one.match(text));
  });
  return (text) => literals.has(text) || (ends.test(text) && isMatch(text));
}

/** A regular expression that takes at least all that the glob does. */
function endsOf(glob: string): string {
  return glob.replace(/[^\w:.-](?:.*[^\w:.-])?/s, ".*");
}
