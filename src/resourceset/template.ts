import { findAll, type PathPattern, parsePathPattern } from "../json/path-pattern.js";

const PLACEHOLDER = /\{([^{}]*)\}/g;

export interface TemplateScope {
  /** The name that the reference's path led to. */
  value: string;
  /** The referring object. */
  object: unknown;
  settings: Record<string, string>;
}

/**
 * Compiles text with `{value}`, `{settings.NAME}` and `{a.path|another.path}` in it; throws a SyntaxError.
 * The result is `undefined` where a placeholder has nothing to stand for.
 */
export function compileTemplate(template: string): (scope: TemplateScope) => string | undefined {
  const parts = template.split(PLACEHOLDER).map((part, index) => {
    if (index % 2 === 1) return placeholder(part);
    if (/[{}]/.test(part)) throw new SyntaxError(`"${template}" has an unclosed brace`);
    return () => part;
  });
  return (scope) => {
    const texts = parts.map((part) => part(scope));
    return texts.includes(undefined) ? undefined : texts.join("");
  };
}

/** The referrer's fields that a template reads. */
export function pathsInTemplate(template: string): PathPattern[] {
  return [...template.matchAll(PLACEHOLDER)].flatMap(([, text = ""]) => choicesIn(text)).filter(isOfObject);
}

const choicesIn = (text: string) => text.split("|").map((path) => parsePathPattern(path.trim()));
const isOfObject = ([first]: PathPattern) => first !== "value" && first !== "settings";

function placeholder(text: string): (scope: TemplateScope) => string | undefined {
  const patterns = choicesIn(text);
  return (scope) => {
    const found = patterns.flatMap((pattern) => findAll(isOfObject(pattern) ? scope.object : scope, pattern));
    return found.map(({ value }) => value).find((value): value is string => typeof value === "string" && value !== "");
  };
}
