// What a restore refuses to do, as found before its first write.

import type { Archive } from "../archive/archive.js";
import { readClusterFacts } from "../collector/cluster-facts.js";
import { stopsController } from "../holds/hold.js";
import type { RecordedHold } from "../holds/record.js";
import { describeState } from "../holds/states.js";
import type { Cluster } from "../model/cluster.js";
import { KubestowError, UsageError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import { parseId } from "../model/id.js";
import { formatList } from "../model/words.js";
import type { Plan } from "./plan/step.js";

export function refuseUnsafePrune({ location, closing }: Archive): void {
  if (closing.result === "complete") return;
  throw new UsageError("prune-unsafe", `--prune needs a complete archive, and ${location} is incomplete`, {
    hint: "restore without --prune: an object may be absent only because the backup missed it",
  });
}

/** An undo goes by names, and the cluster that the objects were restored from has the same names. */
export async function refuseOtherCluster(
  cluster: Cluster,
  { location, manifest: { cluster: own } }: Archive,
): Promise<void> {
  const { uid } = await readClusterFacts(cluster, "unknown");
  if (uid && own.uid ? uid === own.uid : cluster.server === own.server) return;
  const message = `${location} undoes a restore into ${own.server}, and ${cluster.server} is another cluster`;
  throw new UsageError("wrong-cluster", message, { hint: "choose that cluster with --context" });
}

/** No restore or undo ends the holds of a migration that did not finish: the originals may be live. */
export function reportArrivingHolds(plan: Plan, holds: ReadonlyMap<string, RecordedHold>, journal: Journal): void {
  const pruned = new Set(plan.pruning?.deletions.map(({ id }) => id));
  const releases = new Set(plan.releases);
  const isCovered = (hold: RecordedHold) =>
    plan.steps.has(hold.id) || releases.has(hold.id) || (plan.schedule.windows.length > 0 && stopsController(hold));
  const staying = [...holds.values()].filter(
    (hold) => hold.state === "arriving" && !pruned.has(hold.id) && isCovered(hold),
  );
  const { risk, next } = describeState("arriving");
  if (staying.length > 0) journal.gap("still-held", `${risk} (${formatList(staying.map(({ id }) => id))}); ${next}`);
}

/** A restore ends by releasing its objects. `from` is the one cluster that may hand them back. */
export function refuseMigrationSource(
  plan: Plan,
  holds: ReadonlyMap<string, RecordedHold>,
  from: string | undefined,
): void {
  // What has no hold may have been migrated with a neighbour that has.
  const placeOf = (id: string) => parseId(id).namespace ?? id;
  const pruned = new Set(plan.pruning?.deletions.map(({ id }) => placeOf(id)));
  const isTouched = (id: string) => plan.steps.has(id) || plan.schedule.windows.length > 0 || pruned.has(placeOf(id));
  const moved = [...holds.values()].filter(
    ({ id, movedTo }) => movedTo !== undefined && movedTo !== from && isTouched(id),
  );
  if (moved.length === 0) return;
  const message = `this cluster is the source of a migration, and ${formatList(moved.map(({ id }) => id))} may be live in another`;
  throw new KubestowError("migrated-source", message, {
    hint: "make sure that it is not, then run `kubestow release --force` here",
  });
}
