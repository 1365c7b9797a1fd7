import { withLock } from "../holds/locking.js";
import { HoldRecord, type RecordedHold } from "../holds/record.js";
import type { Cluster } from "../model/cluster.js";
import { groupBy } from "../model/collections.js";
import { KubestowError } from "../model/errors.js";
import type { Journal, ObjectResult, PruneResult } from "../model/events.js";
import { count, formatList } from "../model/words.js";
import { executePrune, keepAll } from "../prune/prune.js";
import { type Control, executePlan } from "./execute/execute.js";
import { Ledger } from "./execute/ledger.js";
import type { Workshop } from "./execute/object-writer.js";
import { type Step, writes } from "./plan/step.js";
import type { PlannedRestore } from "./planning.js";

export interface RunControl extends Pick<Control, "keepHeld" | "signal" | "handOver"> {
  /** Runs once the lock is held, before the first write. */
  beforeWrite?(): Promise<void>;
  /** Runs when a stage is written and still held. Returns the reason to stop there, if there is one. */
  check?(steps: readonly Step[], shop: Workshop): Promise<string | undefined>;
}

export interface Ran {
  objects: ObjectResult[];
  pruned: PruneResult[];
  /** The IDs of the objects that are still held. */
  held: string[];
}

/** Executes a plan under the cluster's lock. A plan with nothing to do writes nothing, not even the lock. */
export async function runPlan(
  cluster: Cluster,
  planned: PlannedRestore,
  control: RunControl,
  journal: Journal,
): Promise<Ran> {
  const { plan, record, pruning } = planned;
  const steps = [...plan.steps.values()];
  const needsRecord = record.holds.size > 0 || steps.some(({ heldUntil }) => heldUntil !== undefined);
  if (!needsRecord && !steps.some(writes) && !pruning?.deletions.length)
    return execute(cluster, planned, control, journal);

  const namespace = record.address.namespace ?? "";
  return withLock(
    cluster,
    { namespace, signal: control.signal, optional: !needsRecord },
    journal,
    async (locked, signal) => {
      if ((await HoldRecord.loadIfAllowed(locked, namespace)).revision !== record.revision) {
        throw new KubestowError("locked", "another kubestow run changed the cluster while this one planned", {
          hint: "run it again",
        });
      }
      await control.beforeWrite?.();
      return execute(locked, planned, { ...control, signal }, journal);
    },
  );
}

async function execute(cluster: Cluster, planned: PlannedRestore, control: RunControl, journal: Journal): Promise<Ran> {
  const { plan, situation, record, discovery, pruning, lastStage } = planned;
  const ledger = new Ledger(plan, situation.live, journal);
  const shop = { ...situation, cluster, plan, ledger, journal };
  let deleted: PruneResult[] = [];
  const whileHeld = async (steps: readonly Step[], isLast: boolean) => {
    if (isLast && pruning) {
      const isWhole = ![...plan.steps.values()].some((step) => ledger.hasFailed(step));
      deleted = isWhole
        ? await executePrune(cluster, pruning, journal)
        : keepAll(pruning.deletions, "some objects could not be restored", journal);
    }
    return control.check?.(steps, shop);
  };
  await executePlan(shop, record, discovery, { ...control, lastStage, whileHeld });

  const held = reportHolds(record, journal);
  return { objects: ledger.results, pruned: [...deleted, ...(pruning?.kept ?? [])], held };
}

const WAYS_ON: Record<RecordedHold["state"], string> = {
  kept: "`kubestow release` lets them go",
  restoring: "a restore that completes, or `kubestow release --force`, lets them go",
  arriving: "a migration that completes lets them go",
  migrating: "they have been held since a migration from this cluster",
  migrated: "they have been held since a migration from this cluster",
};

/** Returns the IDs of all that is still held. */
function reportHolds({ holds }: HoldRecord, journal: Journal): string[] {
  for (const [state, same] of groupBy(holds.values(), (hold) => hold.state)) {
    const ids = same.map(({ id }) => id);
    journal.warn("still-held", `the target keeps ${count(ids.length, "hold")} (${formatList(ids)}); ${WAYS_ON[state]}`);
  }
  return [...holds.keys()];
}
