import pMap from "p-map";
import { type Cluster, hasStatus } from "../model/cluster.js";
import { sameJson } from "../model/json.js";
import { getAt } from "../model/path.js";
import { lift } from "./apply.js";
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
  const isController = ({ held }: RecordedHold) => sameJson(getAt(held, ["spec", "replicas"]), 0);
  const options = { concurrency: cluster.concurrency };
  const objects = await pMap(
    holds.filter((hold) => !isController(hold)),
    releaseOne,
    options,
  );
  const controllers = await pMap(holds.filter(isController), releaseOne, options);
  if (holds.length > 0) await record.save(cluster);
  return [...objects, ...controllers];
}
