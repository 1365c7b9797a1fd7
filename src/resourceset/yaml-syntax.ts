import {
  type Document,
  type DocumentOptions,
  isPair,
  type ParseOptions,
  parseAllDocuments,
  type SchemaOptions,
  visit,
} from "yaml";
import { QUOTE_STAR, TOO_DEEP, type YamlProblem } from "./yaml-expansion.js";

const QUOTE = 'put a value in single quotes if it holds ": " or starts with one of ! | > * & % @ ` " \' [ {';

const PROBLEMS: Record<string, Omit<YamlProblem, "offset">> = {
  RESOURCE_EXHAUSTION: { message: TOO_DEEP },
  TAB_AS_INDENT: { message: "this line is indented with a tab", hint: "indent with spaces" },
  BAD_INDENT: { message: "the indentation is wrong, or a bracket is not closed", hint: QUOTE },
  MISSING_CHAR: { message: "a quote, a bracket, a comma, a colon or a space is missing", hint: QUOTE },
  BAD_DQ_ESCAPE: { message: "this backslash starts no escape", hint: "use single quotes, or double the backslash" },
  BAD_ALIAS: { message: "this is read as an alias or an anchor", hint: QUOTE_STAR },
  TAG_RESOLVE_FAILED: { message: "this is read as a tag", hint: "quote a value that starts with !" },
  DUPLICATE_KEY: { message: "this key is repeated", hint: "join the two into one" },
};

/**
 * All YAML is parsed here. The parser's own messages quote the text, which may be a password, so none of them leaves:
 * `invalid` gets a place and words of ours.
 */
export function parseYaml(
  text: string,
  options: ParseOptions & DocumentOptions & SchemaOptions,
  invalid: (problem: YamlProblem) => Error,
): Document.Parsed[] {
  const documents = parseAllDocuments(text, { ...options, prettyErrors: false, stringKeys: true, logLevel: "error" });
  const [problem] = documents.flatMap(({ errors, warnings }) => [...errors, ...warnings]);
  if (!problem) return documents;
  throw invalid({
    offset: problem.pos[0],
    ...(PROBLEMS[problem.code] ?? { message: "this is not valid YAML", hint: QUOTE }),
  });
}

/** Valid YAML that is more likely an unquoted password, part of which would be lost without a word. */
export function misreadValue(document: Document): YamlProblem | undefined {
  const aliases = new Set<string>();
  visit(document, { Alias: (_, { source }) => void aliases.add(source) });
  let offset: number | undefined;
  visit(document, {
    Value(_, node) {
      const isBlank = "value" in node && node.value === "";
      const isBareMark = isBlank && (node.tag !== undefined || node.type?.startsWith("BLOCK"));
      const hasBareKey = "items" in node && node.items.some((item) => isPair(item) && item.value === null);
      const hasIdleAnchor = node.anchor !== undefined && !aliases.has(node.anchor);
      if (node.tag === "!" || isBareMark || hasBareKey || hasIdleAnchor) offset ??= node.range?.[0] ?? 0;
    },
  });
  return offset === undefined
    ? undefined
    : { offset, message: "the start of this value is read as YAML syntax", hint: QUOTE };
}
