import { LiveObjects } from "../../collector/live-objects.js";
import { getAt, textAt } from "../../json/path.js";
import type { Cluster } from "../../model/cluster.js";
import { conditionOf, type KubeObject } from "../../model/object.js";
import { pollUntil } from "../../model/poll.js";
import type { Item } from "../prepare/item.js";

/** Waits until every object is ready. Returns, for each that is not when time is up, the reason. */
export async function awaitReady(
  cluster: Cluster,
  items: readonly Item[],
  timeoutMs: number,
  condition?: string,
): Promise<Map<Item, string>> {
  let waiting = new Map(items.map((item) => [item, ""]));
  await pollUntil(cluster, timeoutMs, async () => {
    waiting = await unready(cluster, [...waiting.keys()], condition);
    return waiting.size === 0;
  });
  return waiting;
}

async function unready(cluster: Cluster, items: readonly Item[], condition?: string): Promise<Map<Item, string>> {
  const live = new LiveObjects();
  try {
    await live.lookUp(cluster, items);
    const reasons = items.map((item) => {
      const present = live.get(item.id);
      const absence = live.unreadable.has(item.id) ? "it cannot be read in the target" : "it is not in the target";
      return [item, present ? whyNotReady(item.resource, live.read(present), condition) : absence] as const;
    });
    return new Map(reasons.filter((entry): entry is [Item, string] => entry[1] !== undefined));
  } finally {
    live.close();
  }
}

export function whyNotReady(resource: string, object: KubeObject, condition = "Ready"): string | undefined {
  if (resource === "jobs.batch")
    return conditionOf(object, "Complete")?.status === "True" ? undefined : "it has not completed";
  if (resource.endsWith(".apps")) return whyNotRolledOut(object);
  const ready = conditionOf(object, condition);
  if (!ready) return `it has no ${condition} condition: no controller has reconciled it`;
  if (ready.status !== "True")
    return [`${condition} is ${ready.status}`, ready.reason, ready.message].filter(Boolean).join(": ");
  const isStale =
    ready.observedGeneration !== undefined && ready.observedGeneration < (object.metadata.generation ?? 0);
  return isStale ? `its ${condition} condition is about an earlier generation` : undefined;
}

function whyNotRolledOut(workload: KubeObject): string | undefined {
  const status = (key: string) => Number(getAt(workload, ["status", key]) ?? 0);
  if (status("observedGeneration") < (workload.metadata.generation ?? 0)) return "its controller has not seen it yet";
  const [wanted, updated, available] =
    workload.kind === "DaemonSet"
      ? [status("desiredNumberScheduled"), status("updatedNumberScheduled"), status("numberAvailable")]
      : [Number(getAt(workload, ["spec", "replicas"]) ?? 1), status("updatedReplicas"), status("availableReplicas")];
  if (available < wanted) return `${available} of ${wanted} replicas are available`;
  const isManual =
    textAt(workload, "spec", "updateStrategy", "type") === "OnDelete" ||
    getAt(workload, ["spec", "updateStrategy", "rollingUpdate", "partition"]);
  return updated < wanted && !isManual ? `${updated} of ${wanted} replicas are up to date` : undefined;
}
