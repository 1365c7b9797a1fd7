import { Snapshot } from "../collector/snapshot.js";
import { absentNames, knownIn, OR_OPTIONAL, refuseUnknownNames } from "../collector/unknown-names.js";
import { isEmpty, stringifyJson } from "../json/json.js";
import { type ClusterOptions, withCluster } from "../kube/options.js";
import type { Cluster } from "../model/cluster.js";
import { reachable } from "../model/collections.js";
import { Journal } from "../model/events.js";
import { failureOf } from "../model/failure.js";
import { countOutcomes, type RuledReport } from "../model/report.js";
import { formatList } from "../model/words.js";
import { disarm } from "../prune/disarm.js";
import { findPreserved, type Pruner } from "../prune/preserved.js";
import { correctionsOf, correctSet } from "../resourceset/corrections.js";
import { candidateOf } from "../resourceset/filter.js";
import { loadRules } from "../resourceset/load.js";
import { loadWithWarnings } from "../resourceset/load-with-warnings.js";
import { loadManagers } from "../resourceset/managers.js";
import { ownSelectors } from "../resourceset/own-rules.js";
import type { Rule } from "../resourceset/schema.js";
import { matcherOf } from "../resourceset/selector.js";

export interface PreserveOptions extends ClusterOptions {
  /** `name`, `name@version` or a file's path. */
  set: string;
  /** `RestoreRules` files with more `preserve` rules. */
  rulesFiles?: string[] | undefined;
  /** Report what would change, and write nothing. */
  dryRun?: boolean | undefined;
}

/** An object that manages preserved ones. */
export interface PreserveResult {
  id: string;
  outcome: "updated" | "unchanged" | "skipped" | "failed";
  reason: string;
  manages: string[];
}

export interface PreserveReport extends RuledReport {
  /** The IDs of the objects that the set marks `preserve`. */
  preserved: string[];
  counts: Record<PreserveResult["outcome"] | "objects", number>;
  objects: PreserveResult[];
}

/** Stops whatever manages the objects that a set marks `preserve` from pruning them. */
export async function preserve(options: PreserveOptions): Promise<PreserveReport> {
  const journal = new Journal(options.onEvent);
  const corrected = await correctSet((await loadWithWarnings(options.set, journal)).set, journal);
  const { set } = corrected;
  const files = await Promise.all(
    (options.rulesFiles ?? []).map(async (path) => ({ path, rules: await loadRules(path) })),
  );
  const sources = [{ path: `the set ${set.name}`, rules: set.restore }, ...files];
  const selectors = sources.flatMap(({ rules }) => rules.preserve);
  const own = (
    await Promise.all(sources.map(({ path, rules }) => ownSelectors({ preserve: rules.preserve }, path)))
  ).flat();
  const { managers } = await loadManagers();
  return withCluster(options, async (cluster) => {
    const snapshot = await Snapshot.open(cluster, new Journal());
    await refuseUnknownNames(own, knownIn(snapshot));
    const { ids, pruners } = await findPreserved(snapshot, selectors, managers, journal);
    for (const rule of own) reportAbsent(rule, ids, snapshot, journal);
    if (ids.length === 0)
      journal.warn("nothing-preserved", `the set ${set.name} marks nothing in this cluster as preserved`);
    const kept = keptPruners(pruners);
    const objects = await Promise.all(
      pruners.map((one) =>
        one.patch ? makeHarmless(cluster, one, options.dryRun) : withoutSwitch(one, kept, journal),
      ),
    );
    const counts = countOutcomes(objects, ["updated", "unchanged", "skipped", "failed"]);
    return {
      result: counts.failed > 0 ? "incomplete" : journal.result,
      ...correctionsOf(corrected),
      preserved: ids.sort(),
      counts,
      objects,
      warnings: journal.warnings,
    };
  });
}

/** A mistyped name leaves the object that was meant with no protection. */
function reportAbsent(rule: Rule, ids: readonly string[], { types }: Snapshot, journal: Journal): void {
  if (rule.required === false) return;
  const candidates = ids.map((id) => candidateOf(id, types));
  for (const name of absentNames(rule, candidates))
    journal.warn("required-missing", `${rule.origin} matches no object with the name ${name}; ${OR_OPTIONAL}`);
  if (rule.required && candidates.every((one) => matcherOf(rule).matchesId(one.type, one) === false))
    journal.warn("required-missing", `${rule.origin} is required, and matched nothing`);
}

/** The pruners that nothing will delete, since they are managed by one whose pruning is off. */
function keptPruners(pruners: readonly Pruner[]): Set<Pruner> {
  const byId = new Map(pruners.map((pruner) => [pruner.id, pruner]));
  const harmless = pruners.filter(({ patch, isSpared }) => patch || isSpared);
  return reachable(harmless, ({ manages }) => manages.flatMap((id) => byId.get(id) ?? []));
}

function withoutSwitch(pruner: Pruner, kept: ReadonlySet<Pruner>, journal: Journal): PreserveResult {
  const { id, manages, manager } = pruner;
  if (kept.has(pruner)) return { id, outcome: "skipped", reason: "what manages it will not delete it", manages };
  const message = `deleting ${id} would delete ${formatList(manages)}, and it has no switch for that`;
  journal.warn("cannot-preserve", `${message}; ${manager.advice}`, id);
  return { id, outcome: "skipped", reason: "it has no switch for pruning", manages };
}

async function makeHarmless(cluster: Cluster, pruner: Pruner, dryRun: boolean | undefined): Promise<PreserveResult> {
  const { id, manages, patch } = pruner;
  if (isEmpty(patch)) return { id, outcome: "unchanged", reason: "it already prunes nothing", manages };
  try {
    if (!dryRun) await disarm(cluster, pruner);
    return { id, outcome: "updated", reason: `${dryRun ? "would get" : "got"} ${stringifyJson(patch)}`, manages };
  } catch (error) {
    return { id, outcome: "failed", reason: failureOf(error).message, manages };
  }
}
