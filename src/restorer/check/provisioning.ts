import pMap from "p-map";
import { textAt } from "../../json/path.js";
import { ErrorWatch, isReadyToUse } from "../../kinds/snapshots.js";
import { volumeIdOf } from "../../kinds/volumes.js";
import { hasStatus } from "../../model/cluster.js";
import { parseId } from "../../model/id.js";
import { pollUntil } from "../../model/poll.js";
import { count } from "../../model/words.js";
import type { ExecutionContext } from "../execute/context.js";
import type { Item } from "../prepare/item.js";

const DEFAULT_TIMEOUT_MS = 60_000;

/**
 * Waits until each claim that comes from a snapshot is bound: only the storage system knows whether it still has that.
 * Where the class waits for a pod, a ready VolumeSnapshot is all that can be seen.
 */
export async function awaitProvisioning(
  { cluster, plan, ledger, journal }: ExecutionContext,
  timeoutMs = DEFAULT_TIMEOUT_MS,
): Promise<void> {
  const steps = [...plan.steps.values()].filter((step) => step.item.provisioning && step.stage <= plan.lastStage);
  const open = new Set(steps.filter((step) => !ledger.hasFailed(step)).map(({ item }) => item));
  if (open.size === 0) return;
  journal.phase(`waiting for ${count(open.size, "claim")} to be provisioned`);
  const read = async (id: string) => (await cluster.get({ ...parseId(id), version: "v1" }))?.view;
  const errors = new ErrorWatch(timeoutMs);
  const giveUp = (item: Item, cause: string, next = "run this again to go on waiting, or raise --snapshot-timeout") => {
    open.delete(item);
    journal.warn("not-provisioned", `${item.id} is not provisioned from its snapshot: ${cause}; ${next}`, item.id);
  };
  const look = async (item: Item) => {
    const { snapshotId = "", isDelayed } = item.provisioning ?? {};
    try {
      const [claim, snapshot] = await Promise.all([read(item.id), read(snapshotId)]);
      // A StatefulSet in the target makes an empty claim as soon as it can, and `--existing skip` would leave that.
      if (claim && textAt(claim, "spec", "dataSource", "name") !== parseId(snapshotId).name)
        giveUp(item, "somebody else created it first", "stop what did, delete the claim, and run this again");
      else if (volumeIdOf(claim) || (isDelayed && isReadyToUse(snapshot))) open.delete(item);
      else if (errors.hasLasted(item.id, snapshot, cluster.now())) giveUp(item, errors.messageOf(item.id) ?? "");
    } catch (error) {
      if (!hasStatus(error)) throw error;
      giveUp(item, error.message);
    }
  };
  await pollUntil(cluster, timeoutMs, async () => {
    await pMap([...open], look, { concurrency: cluster.concurrency });
    return open.size === 0;
  });
  for (const item of open) giveUp(item, errors.messageOf(item.id) ?? "it is still pending, and its events may say why");
}
