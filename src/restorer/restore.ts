import type { Archive } from "../archive/archive.js";
import { readClusterFacts } from "../collector/cluster-facts.js";
import type { Cluster } from "../model/cluster.js";
import { KubestowError, UsageError } from "../model/errors.js";
import type { Journal, ObjectResult, Outcome, PlanReport, PruneResult } from "../model/events.js";
import { countOutcomes, type Report } from "../model/report.js";
import { age, formatList } from "../model/words.js";
import type { OpenArchive } from "../store/open-archive.js";
import { type ConsentOptions, obtainConsent, prepareUndo, type Undo } from "./consent.js";
import { expectedResults } from "./forecast.js";
import { type PlannedRestore, planRestore, type RestoreSettings } from "./planning.js";
import { type Ran, type RunControl, runPlan } from "./run-plan.js";

export interface RestoreReport extends Report {
  archive: string;
  counts: Record<Outcome | "objects", number>;
  /** One for each archived object that the filter passes. In a dry run, the outcomes to expect. */
  objects: ObjectResult[];
  /** With `prune`: the objects that the target has and the archive lacks. */
  pruned?: PruneResult[];
  /** The IDs of the objects that are still held. */
  held?: string[];
  undo?: Undo;
  /** Only in a dry run. */
  plan?: PlanReport;
}

export async function withPlan<T>(
  cluster: Cluster,
  archive: Archive,
  settings: RestoreSettings,
  journal: Journal,
  use: (planned: PlannedRestore) => Promise<T>,
): Promise<T> {
  const { createdAt, cluster: source, set, purpose } = archive.manifest;
  if (settings.prune && archive.closing.result === "incomplete") {
    const hint = "restore without --prune: an object may be absent only because the backup missed it";
    throw new UsageError("prune-unsafe", `--prune needs a complete archive, and ${archive.location} is incomplete`, {
      hint,
    });
  }
  if (purpose === "undo" && settings.prune && source.uid) await requireCluster(cluster, archive);
  if (purpose === "undo" && !settings.prune && archive.closing.absent?.length) {
    journal.warn("undo-without-prune", "without --prune, the objects that the undone restore created stay");
  }
  journal.note(`archive: ${set.name}@${set.version}, ${age(createdAt)} old (${createdAt})`);
  journal.note(`source:  cluster ${source.id} at ${source.server} (${source.version})`);
  journal.note(`target:  ${cluster.server}`);
  journal.phase("planning");
  const planned = await planRestore(cluster, archive, settings, journal);
  try {
    return await use(planned);
  } finally {
    planned.situation.live.close();
  }
}

/** A restore ends by releasing its objects. `from` is the one cluster that may hand them back. */
export function refuseMigrationSource({ plan, record }: PlannedRestore, from?: string): void {
  const isTouched = (id: string) => plan.steps.has(id) || plan.controllers.length > 0;
  const moved = [...record.holds.values()].filter(
    ({ id, movedTo }) => movedTo !== undefined && movedTo !== from && isTouched(id),
  );
  if (moved.length === 0) return;
  const message = `this cluster is the source of a migration, and ${formatList(moved.map(({ id }) => id))} may be live in another`;
  throw new KubestowError("migrated-source", message, {
    hint: "make sure that it is not, then run `kubestow release --force` here",
  });
}

export async function applyPlan(
  cluster: Cluster,
  archive: OpenArchive,
  planned: PlannedRestore,
  options: ConsentOptions,
  control: RunControl,
  journal: Journal,
): Promise<RestoreReport> {
  const saveUndo = await prepareUndo(cluster, planned, archive, options);
  await obtainConsent(cluster, planned, options, journal);
  let undo: Undo | undefined;
  const beforeWrite = async () => {
    undo = await saveUndo?.();
    if (undo) journal.note(`saved the earlier state; to put it back: ${undo.command}`);
  };
  const ran = await runPlan(cluster, planned, { ...control, beforeWrite }, journal);
  return { ...restoreReport(archive.location, ran, journal), ...(undo ? { undo } : {}) };
}

export function dryRunReport(archive: string, plan: PlanReport, journal: Journal): RestoreReport {
  return {
    ...restoreReport(archive, { objects: expectedResults(plan), pruned: plan.pruned, held: [] }, journal),
    plan,
  };
}

export function restoreReport(archive: string, { objects, pruned, held }: Ran, journal: Journal): RestoreReport {
  const counts = countOutcomes(objects, ["created", "updated", "unchanged", "skipped", "failed", "blocked"]);
  return {
    result: counts.failed + counts.blocked > 0 ? "incomplete" : journal.result,
    archive,
    counts,
    objects,
    ...(pruned.length > 0 ? { pruned } : {}),
    ...(held.length > 0 ? { held } : {}),
    warnings: journal.warnings,
  };
}

/** An undo deletes by name, and the cluster that the objects were restored from has the same names. */
async function requireCluster(cluster: Cluster, { location, manifest }: Archive): Promise<void> {
  const { uid } = await readClusterFacts(cluster, "unknown");
  if (uid === undefined || uid === manifest.cluster.uid) return;
  const message = `${location} undoes a restore into ${manifest.cluster.server}, and ${cluster.server} is another cluster`;
  throw new UsageError("wrong-cluster", message, { hint: "choose that cluster with --context" });
}
