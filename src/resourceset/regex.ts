import { createRequire } from "node:module";
import type { RE2JS } from "re2js";
import { messageOf } from "../model/errors.js";

/** Compiles a Go (RE2) regular expression, whose matching takes linear time; throws a SyntaxError. */
export function compileRegex(source: string): RE2JS {
  // Loaded late: it is large, and most commands meet no regular expression.
  const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof import("re2js");
  try {
    return RE2JS.compile(source);
  } catch (error) {
    const reason = messageOf(error).replace("error parsing regexp: ", "");
    throw new SyntaxError(`"${source}" is not a regular expression in Go's syntax: ${reason}`);
  }
}
