import pMap from "p-map";
import { type Cluster, hasStatus } from "../model/cluster.js";
import { lift } from "./apply.js";
import { stopsController } from "./hold.js";
import type { HoldRecord, RecordedHold } from "./record.js";

export interface Released {
  id: string;
  outcome: "released" | "failed";
  reason?: string;
}

/** Lifts holds and strikes them from the record: objects first, so that a controller wakes up to the true state. */
export async function releaseHolds(
  cluster: Cluster,
  record: HoldRecord,
  holds: readonly RecordedHold[],
): Promise<Released[]> {
  const releaseOne = async (hold: RecordedHold): Promise<Released> => {
    try {
      await lift(cluster, hold);
      record.holds.delete(hold.id);
      return { id: hold.id, outcome: "released" };
    } catch (error) {
      if (!hasStatus(error)) throw error;
      return {
        id: hold.id,
        outcome: "failed",
        reason: hold.id.startsWith("secrets/") ? `the server answered ${error.status}` : error.message,
      };
    }
  };
  const results: Released[] = [];
  for (const isController of [false, true]) {
    const batch = holds.filter((hold) => stopsController(hold) === isController);
    for (const result of await pMap(batch, releaseOne, { concurrency: cluster.concurrency })) results.push(result);
  }
  if (holds.length > 0) await record.save(cluster);
  return results;
}
