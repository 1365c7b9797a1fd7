import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, visit } from "yaml";
import type * as z from "zod";
import { exactNumber, mapLeaves } from "../json/json.js";
import { formatPath, getAt, type Path } from "../json/path.js";
import type { Code } from "../model/codes.js";
import { messageOf, UsageError } from "../model/errors.js";
import { describeIssue } from "./schema-issues.js";
import { expansionProblem, QUOTE_STAR, TOO_DEEP } from "./yaml-expansion.js";

/** One YAML or JSON document that a user wrote. Its errors name the file and the line. */
export class YamlFile {
  readonly #lines = new LineCounter();
  readonly #document: Document;

  /** `code` is the code of the errors that this file raises. */
  constructor(
    readonly path: string,
    text: string,
    readonly code: Code,
  ) {
    const options = { lineCounter: this.#lines, merge: true, intAsBigInt: true, prettyErrors: false, stringKeys: true };
    const documents = parseAllDocuments(text, options);
    const problem = documents.flatMap((document) => [...document.errors, ...document.warnings])[0];
    if (problem?.code === "RESOURCE_EXHAUSTION") throw this.#errorAtOffset(problem.pos[0], TOO_DEEP);
    if (problem) throw this.#errorAtOffset(problem.pos[0], problem.message, YAML_HINTS[problem.code]);

    const [first, second] = documents.filter(({ contents }) => !(isScalar(contents) && contents.value === null));
    if (!first) throw this.#errorAtOffset(0, "the file is empty");
    if (second) throw this.#errorAtOffset(second.range[0], "a second document starts here", "keep one per file");
    const excess = expansionProblem(first);
    if (excess) throw this.#errorAtOffset(excess.offset, excess.message, excess.hint);
    this.#document = first;
  }

  /** The document as plain data. */
  value(): unknown {
    try {
      const value = this.#document.toJS({ maxAliasCount: 1000 });
      return mapLeaves(value, (leaf) => (typeof leaf === "bigint" ? exactNumber(String(leaf)) : leaf));
    } catch (error) {
      throw this.#errorAtOffset(0, messageOf(error));
    }
  }

  /** As `value`, but no number is respelt: 1.10 keeps its zero, and 0123, which JSON cannot say, is text. */
  exactValue(): unknown {
    visit(this.#document, {
      Scalar(_, node) {
        const { value, source = "" } = node;
        if (typeof value !== "number" && typeof value !== "bigint") return;
        const exact = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/.test(source) ? exactNumber(source) : source;
        node.toJSON = () => exact;
      },
    });
    return this.value();
  }

  /** The value at `base`, checked against a schema. */
  parse<T extends z.ZodType>(schema: T, base: Path = []): z.infer<T> {
    const value = getAt(this.value(), base);
    const result = schema.safeParse(value);
    if (result.success) return result.data;

    const { issues } = result.error;
    const mended = issues.map((issue) => this.#turnIntoText(issue, base));
    if (mended.includes(true)) return this.parse(schema, base);
    // A wrong kind makes every key unknown. A misspelt key also makes the right one missing; the misspelling is the cause.
    const issue =
      issues.find(({ code, path }) => code === "invalid_value" && path.join() === "kind" && getAt(value, ["kind"])) ??
      issues.find(({ code }) => code === "unrecognized_keys") ??
      (issues[0] as z.core.$ZodIssue);
    const { path, message, hint } = describeIssue(issue, schema, value);
    throw this.errorAt([...base, ...path], message, hint);
  }

  errorAt(path: Path, message: string, hint?: string): UsageError {
    const { offset } = this.#walk(path);
    return this.#errorAtOffset(offset, path.length > 0 ? `${formatPath(path)}: ${message}` : message, hint);
  }

  /** A namespace named 123 or true is a name all the same. */
  #turnIntoText(issue: z.core.$ZodIssue, base: Path): boolean {
    if (issue.code !== "invalid_type" || issue.expected !== "string") return false;
    const { node } = this.#walk([...base, ...(issue.path as Path)]);
    if (!isScalar(node) || node.value === null || typeof node.value === "string" || !node.source) return false;
    node.value = node.source;
    return true;
  }

  /** The node at a path, if there is one, and the position of the nearest thing that is there. */
  #walk(path: Path): { node: unknown; offset: number } {
    let node: unknown = this.#document.contents;
    let offset = isNode(node) ? (node.range?.[0] ?? 0) : 0;
    for (const step of path) {
      const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === step) : undefined;
      node = isSeq(node) ? node.items[Number(step)] : pair?.value;
      const marker = pair?.key ?? node;
      if (isNode(marker)) offset = marker.range?.[0] ?? offset;
      if (isAlias(node)) node = node.resolve(this.#document);
    }
    return { node, offset };
  }

  #errorAtOffset(offset: number, message: string, hint?: string): UsageError {
    const line = Math.max(this.#lines.linePos(offset).line, 1);
    return new UsageError(this.code, `${this.path}:${line}: ${message}`, { hint });
  }
}

const YAML_HINTS: Record<string, string> = {
  TAB_AS_INDENT: "indent with spaces",
  BAD_ALIAS: QUOTE_STAR,
  TAG_RESOLVE_FAILED: "quote a value that starts with !",
  DUPLICATE_KEY: "join the two into one",
};
