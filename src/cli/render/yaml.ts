import { Document, type ScalarTag, visit } from "yaml";
import { isExactNumber } from "../../json/json.js";
import { printable } from "./terminal.js";

const exactNumbers: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  identify: isExactNumber,
  resolve: (text) => text,
  stringify: ({ value }) => String(value),
};

/** YAML that kubectl reads back as the same value, in lines that are safe on a terminal. */
export function yamlLines(value: unknown): string[] {
  // kubectl reads YAML 1.1, in which `yes` and `on` need quotes.
  const document = new Document(value, {
    compat: "yaml-1.1",
    customTags: (tags) => [exactNumbers, ...tags],
    aliasDuplicateObjects: false,
  });
  visit(document, {
    Scalar(_, node) {
      const text = typeof node.value === "string" ? node.value.replaceAll("\n", "") : "";
      // The escapes that make such characters harmless keep their meaning only between double quotes.
      if (printable(text) !== text || text === "<<" || text === "=") node.type = "QUOTE_DOUBLE";
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).replace(/\n$/, "").split("\n");
}

/** A YAML comment, wrapped between words. */
export function commentLines(text: string): string[] {
  const lines = text.match(/\S.{0,110}(?=\s|$)|\S+/g) ?? [];
  return lines.map((line, index) => `${index === 0 ? "#" : "#  "} ${line}`);
}
