import { findAll, parsePathPattern } from "../json/path-pattern.js";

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
  const parts = template.split(/\{([^{}]*)\}/).map((part, index) => {
    if (index % 2 === 1) return placeholder(part);
    if (/[{}]/.test(part)) throw new SyntaxError(`"${template}" has an unclosed brace`);
    return () => part;
  });
  return (scope) => {
    const texts = parts.map((part) => part(scope));
    return texts.includes(undefined) ? undefined : texts.join("");
  };
}

function placeholder(text: string): (scope: TemplateScope) => string | undefined {
  const patterns = text.split("|").map((path) => parsePathPattern(path.trim()));
  return (scope) => {
    const found = patterns.flatMap((pattern) =>
      findAll(pattern[0] === "value" || pattern[0] === "settings" ? scope : scope.object, pattern),
    );
    return found.map(({ value }) => value).find((value): value is string => typeof value === "string" && value !== "");
  };
}
