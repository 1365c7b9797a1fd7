import { isEmpty, isMap } from "../json/json.js";
import { findAll, type PathPattern, parsePathPattern } from "../json/path-pattern.js";

const TERM = /((?:[^=!?,[]|\[[^\]]*\])+)(?:(==|=|!=)((?:[^,\\]|\\.)*)|\?\s*)(?:,(?!$)|$)/y;

/**
 * Compiles `type=Opaque,spec.ports[].port!=80`; throws a SyntaxError. An absent field equals the empty
 * string, as on the server. Where a path leads to several values, `=` needs one of them and `!=` none.
 * `path?` asks whether the field is there at all, since some annotations mean something when empty.
 */
export function fieldMatcher(selector: string): (root: unknown) => boolean {
  const terms = termsOf(selector);
  return (root) =>
    terms.every(({ pattern, operator, expected }) => {
      const found = findAll(root, pattern);
      if (!operator) return found.length > 0;
      const isEqual = found.length > 0 ? found.some(({ value }) => asText(value) === expected) : expected === "";
      return isEqual === (operator !== "!=");
    });
}

export function pathsInFields(selector: string): PathPattern[] {
  return termsOf(selector).map(({ pattern }) => pattern);
}

function termsOf(selector: string) {
  const text = selector.trim();
  const terms: { pattern: PathPattern; operator: string | undefined; expected: string }[] = [];
  TERM.lastIndex = 0;
  while (TERM.lastIndex < text.length) {
    const [, path, operator, operand = ""] = TERM.exec(text) ?? [];
    if (!path)
      throw new SyntaxError(`"${selector}" is not a field selector; write it like type=Opaque,spec.replicas!=0`);
    const pattern = parsePathPattern(path.trim().replace(/^\./, ""));
    terms.push({ pattern, operator, expected: operand.trim().replace(/\\(.)/g, "$1") });
  }
  return terms;
}

function asText(value: unknown): string | undefined {
  if (isEmpty(value)) return "";
  return isMap(value) || Array.isArray(value) ? undefined : String(value);
}
