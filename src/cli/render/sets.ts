import { isEmpty, stringifyJson } from "../../model/json.js";
import { count } from "../../model/words.js";
import type { CoverageReport } from "../../operations/sets/coverage.js";
import type { SetSummary } from "../../operations/sets/describe.js";
import type { SetDiffReport } from "../../operations/sets/diff.js";
import type { Explanation } from "../../operations/sets/explain.js";
import type { ResolvedSet, Rule } from "../../resourceset/schema.js";
import { verdict } from "./summary.js";
import { type Line, table } from "./terminal.js";

const VERDICTS: Record<Explanation["verdict"], string> = {
  included: "is included",
  excluded: "is excluded",
  "not-selected": "is not selected by any rule",
  depends: "depends on its labels or fields",
};

export function listLines({ sets }: { sets: SetSummary[] }): Line[] {
  const rows = sets.map(({ name, versions, carriesControllers, description, deprecated }) => [
    name,
    versions.join(", "),
    carriesControllers ? "carried" : "expected",
    deprecated ? `deprecated: use ${deprecated}` : description,
  ]);
  return table([["NAME", "VERSIONS", "CONTROLLERS", "DESCRIPTION"], ...rows]);
}

/** A resolved set in the form of a file, which `--set` takes again. */
export function asDocument({ name, follow: _, include, dependents, exclude, restore, ...rest }: ResolvedSet): object {
  if (include.some(({ rancher }) => rancher) && include.every(({ rancher }) => rancher)) {
    return {
      apiVersion: "resources.cattle.io/v1",
      kind: "ResourceSet",
      metadata: { name },
      resourceSelectors: include.map(({ rancher }) => rancher),
    };
  }
  const bare = (rules: Rule[]) => rules.map(({ origin: __, ...selector }) => selector);
  const filled = (map: object) => Object.fromEntries(Object.entries(map).filter(([, value]) => !isEmpty(value)));
  const { references, ...about } = rest;
  const rules = {
    include: bare(include),
    dependents: bare(dependents),
    exclude: bare(exclude),
    references,
    restore: filled(restore),
  };
  return { apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name }, spec: filled({ ...about, ...rules }) };
}

export function* diffLines({ rules, objects }: SetDiffReport): Iterable<Line> {
  const signed = (isAdded: boolean, text: string): Line => ({
    text: `${isAdded ? "+" : "-"} ${text}`,
    tone: isAdded ? "green" : "red",
  });
  for (const { change, section, rule } of rules) {
    const { origin: _, why, ...effect } = rule;
    yield signed(change === "added", `${section}: ${stringifyJson(effect)}${why ? `  # ${why}` : ""}`);
  }
  for (const id of objects?.removed ?? []) yield signed(false, id);
  for (const id of objects?.added ?? []) yield signed(true, id);
  if (rules.length === 0) yield "The sets do the same.";
}

export function* explanationLines({ id, verdict: found, rules, otherWays }: Explanation): Iterable<Line> {
  yield { text: `${id} ${VERDICTS[found]}`, tone: "bold" };
  for (const { origin, why, rule } of rules)
    yield* [`  ${origin}${why ? `: ${why}` : ""}`, { text: `    ${stringifyJson(rule)}`, tone: "dim" }];
  for (const way of otherWays) yield `  It still comes along if ${way}`;
}

export function* coverageLines(report: CoverageReport): Iterable<Line> {
  const { resources, unmatchedRules, counts } = report;
  yield* table(Object.entries(resources).map(([resource, number]) => [resource, String(number)]));
  for (const { origin, why, rule } of unmatchedRules)
    yield { text: `matched nothing: ${origin}: ${why ?? stringifyJson(rule)}`, tone: "dim" };
  yield verdict("Coverage", report, `the set takes ${count(counts.objects, "object")}`);
}
