import { withLock } from "../holds/locking.js";
import { HoldRecord, type RecordedHold } from "../holds/record.js";
import { type Released, releaseHolds } from "../holds/release.js";
import { type ClusterOptions, stateNamespaceOf, withCluster } from "../kube/options.js";
import { UsageError } from "../model/errors.js";
import { Journal } from "../model/events.js";
import { countOutcomes, type Report } from "../model/report.js";
import { formatList } from "../model/words.js";

export interface ReleaseOptions extends ClusterOptions {
  /** Also release the source of a migration, or a restore that did not finish. */
  force?: boolean | undefined;
  /** Report what is held, and write nothing. */
  dryRun?: boolean | undefined;
}

export interface ReleaseReport extends Report {
  counts: Record<Released["outcome"] | "objects", number>;
  objects: Released[];
}

const RISKS: Partial<Record<RecordedHold["state"], { what: string; hint: string }>> = {
  migrated: {
    what: "this cluster was migrated, and its objects may be live in the target too",
    hint: "stop the target's controllers first, then pass --force",
  },
  migrating: {
    what: "a migration from this cluster did not finish",
    hint: "run it again to finish it, or pass --force to give it up",
  },
  arriving: {
    what: "a migration into this cluster did not finish, so these objects may be half restored, and live in its source",
    hint: "run the migration again to finish it, or stop the source's controllers and pass --force",
  },
  restoring: {
    what: "a restore into this cluster did not finish, so its controllers would act on half-restored state",
    hint: "run the restore again to finish it, or pass --force",
  },
};

/** Undoes the holds that kubestow left in a cluster. */
export async function release(options: ReleaseOptions = {}): Promise<ReleaseReport> {
  const journal = new Journal(options.onEvent);
  const namespace = stateNamespaceOf(options);
  const objects = await withCluster(options, async (cluster): Promise<Released[]> => {
    const holds = [...(await HoldRecord.load(cluster, namespace)).holds.values()];
    if (holds.length === 0) journal.note(`nothing is held according to the record in ${namespace}`);
    refuseRisks(holds, options, journal);
    if (options.dryRun || holds.length === 0) return holds.map(({ id }) => ({ id, outcome: "released" }));
    return withLock(cluster, { namespace, signal: options.signal }, journal, async (locked) => {
      const record = await HoldRecord.load(locked, namespace);
      refuseRisks([...record.holds.values()], options, journal);
      return releaseHolds(locked, record, [...record.holds.values()]);
    });
  });
  const counts = countOutcomes(objects, ["released", "failed"]);
  return { result: counts.failed > 0 ? "incomplete" : "complete", counts, objects, warnings: journal.warnings };
}

function refuseRisks(holds: readonly RecordedHold[], { force, dryRun }: ReleaseOptions, journal: Journal): void {
  for (const [state, { what, hint }] of Object.entries(RISKS)) {
    const ids = holds.filter((hold) => hold.state === state).map(({ id }) => id);
    if (ids.length === 0 || force) continue;
    if (!dryRun) throw new UsageError("force-needed", `${what} (${formatList(ids)})`, { hint });
    journal.warn("force-needed", `${what}; ${hint}`);
  }
}
