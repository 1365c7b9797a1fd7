import { createHash } from "node:crypto";
import type { Archive } from "../../archive/archive.js";
import { isMap } from "../../json/json.js";
import { getAt } from "../../json/path.js";
import { findAll, parsePathPattern } from "../../json/path-pattern.js";
import type { KubeObject } from "../../model/object.js";
import type { ChecksumRule } from "../../resourceset/restore-schema.js";
import { matcherOf, rulesFor } from "../../resourceset/selector.js";
import type { Items } from "./item.js";

/**
 * Makes each checksum that was right in the archive right for the rewritten object. One that was wrong stays so: its
 * controller had yet to act. A later call takes in later rewrites.
 */
export function updateChecksums({ objects }: Archive, items: Items, rules: readonly ChecksumRule[]): void {
  for (const item of items.all) {
    if (item.changes.length === 0 || !rules.some(({ match }) => matcherOf(match).coversType(item.type))) continue;
    const entry = objects.entries.get(item.origin ?? item.id);
    if (!entry) continue;
    const archived = objects.read(entry);
    const rewritten = items.read(item);
    for (const rule of rulesFor(rules, item.type, archived)) {
      const why = rule.why ?? "it is a checksum of what was rewritten";
      for (const { path, value } of findAll(archived, parsePathPattern(rule.path))) {
        // A patch may have removed it, to make the controller act.
        if (typeof value !== "string" || getAt(rewritten, path) === undefined) continue;
        const algorithm = rule.algorithms.find((one) => value.includes(checksumOf(archived, rule, one)));
        if (!algorithm) continue;
        const before = checksumOf(archived, rule, algorithm);
        const after = checksumOf(rewritten, rule, algorithm);
        if (before !== after) items.rewrite(item, [{ path, value: value.replace(before, after), why }]);
      }
    }
  }
}

function checksumOf(object: KubeObject, { of, format }: ChecksumRule, algorithm: string): string {
  const values = of.map((path) => {
    const value = findAll(object, parsePathPattern(path))[0]?.value;
    return printedByGo(value, path === "data" && object.kind === "Secret");
  });
  const text = format.replace(/%v/g, () => values.shift() ?? "");
  return createHash(algorithm).update(text).digest("hex");
}

/** A string, or a map of them, as Go's `%v` prints it. What is absent counts as an empty map. */
function printedByGo(value: unknown, isBytes: boolean): string {
  if (typeof value === "string") return isBytes ? `[${Buffer.from(value, "base64").join(" ")}]` : value;
  const keys = isMap(value) ? Object.keys(value).sort() : [];
  return `map[${keys.map((key) => `${key}:${printedByGo(getAt(value, [key]) ?? "", isBytes)}`).join(" ")}]`;
}
