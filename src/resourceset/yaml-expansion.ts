import { type Document, isAlias, isCollection, isNode, isPair, type Node } from "yaml";

const MAX_VALUES = 500_000;
const MAX_DEPTH = 100;

export const TOO_DEEP = `it is nested more than ${MAX_DEPTH} levels deep`;
export const QUOTE_STAR = 'quote a glob or a password that starts with *, as in "*"';

export interface YamlProblem {
  offset: number;
  message: string;
  hint?: string;
}

interface Extent {
  values: number;
  depth: number;
}

/**
 * Measures a document as if its aliases were written out, without doing so. The parser's own guard
 * misses a bomb built from empty lists, and knows no line.
 */
export function expansionProblem(document: Document): YamlProblem | undefined {
  const anchors = new Map<string, Node>();
  const extents = new Map<Node | undefined, Extent>();
  let problem: YamlProblem | undefined;
  const refuse = (node: Node, message: string, hint?: string): Extent => {
    problem ??= { offset: node.range?.[0] ?? 0, message, hint };
    return { values: 0, depth: 0 };
  };

  const measure = (node: Node, level: number): Extent => {
    if (isAlias(node)) {
      const target = anchors.get(node.source);
      if (!target) return refuse(node, "this is read as an alias, and no anchor has its name", QUOTE_STAR);
      const extent = extents.get(target) ?? refuse(node, "this alias is inside the value that it stands for");
      return level + extent.depth > MAX_DEPTH ? refuse(node, TOO_DEEP) : extent;
    }
    if (level > MAX_DEPTH) return refuse(node, TOO_DEEP);
    if (node.anchor) anchors.set(node.anchor, node);
    const extent = { values: 1, depth: 0 };
    for (const child of childrenOf(node)) {
      const { values, depth } = measure(child, level + 1);
      extent.values += values;
      extent.depth = Math.max(extent.depth, depth + 1);
      if (extent.values > MAX_VALUES) return refuse(child, "the aliases expand to too many values", "use fewer");
    }
    if (node.anchor) extents.set(node, extent);
    return extent;
  };

  if (document.contents) measure(document.contents, 0);
  return problem;
}

function childrenOf(node: Node): Node[] {
  const items: unknown[] = isCollection(node) ? node.items : [];
  return items.flatMap((item) => (isPair(item) ? [item.key, item.value] : [item])).filter(isNode);
}
