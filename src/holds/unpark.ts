import type { Address, Cluster } from "../model/cluster.js";
import { UsageError } from "../model/errors.js";
import { Failure, failureOf } from "../model/failure.js";
import { fieldManagersOf, isOwnEntry } from "../model/field-ownership.js";
import { patchSeen, readObject, setOwnership, withSameObject } from "../model/guarded-write.js";
import { formatId, parseId } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { isParked, unparkingPatch } from "./parking.js";
import type { Released } from "./release.js";

export interface Parked {
  id: string;
  address: Address;
  object: KubeObject;
}

/** Reads the objects that the user has named, in any spelling of their kinds. Fails unless all of them are parked. */
export async function readParked(
  cluster: Cluster,
  ids: readonly string[],
  { hint, mayBeGone = false }: { hint: string; mayBeGone?: boolean },
): Promise<{ parked: Parked[]; gone: string[] }> {
  const { types } = await cluster.discover();
  const parked = new Map<string, Parked>();
  const gone: string[] = [];
  for (const identity of ids.map(parseId)) {
    const [type] = types.named(identity.resource);
    const address = type && { ...identity, resource: type.resource, version: type.versions[0].name };
    const object = address && (await readObject(cluster, address));
    if (!object && mayBeGone) {
      gone.push(formatId(address ?? identity));
      continue;
    }
    if (!address || !object || !isParked(object))
      throw new UsageError("not-parked", `${formatId(identity)} ${object ? "is not parked" : "does not exist"}`, {
        hint,
      });
    parked.set(formatId(address), { id: formatId(address), address, object });
  }
  return { parked: [...parked.values()], gone };
}

/** Ends the parking of objects, one after another. */
export async function unpark(
  cluster: Cluster,
  parked: readonly Parked[],
  { dryRun }: { dryRun?: boolean | undefined },
): Promise<Released[]> {
  const results: Released[] = [];
  for (const { id, address, object } of parked) {
    const failure = dryRun ? undefined : await resume(cluster, address, object).catch(failureOf);
    results.push(failure ? { id, outcome: "failed", reason: failure.message } : { id, outcome: "released" });
  }
  return results;
}

async function resume(cluster: Cluster, address: Address, known: KubeObject): Promise<undefined> {
  const resumed = await withSameObject(cluster, address, known, async (live) => {
    if (!isParked(live)) return live;
    if (live.metadata.deletionTimestamp)
      throw new Failure("it is being deleted, and resuming it would run its finalizers; `kubestow drop` removes it");
    return patchSeen(cluster, address, live, unparkingPatch(live));
  });
  // With kubestow among its managers, it would count as half restored.
  if (resumed)
    await setOwnership(cluster, address, resumed, (live) => fieldManagersOf(live).filter((one) => !isOwnEntry(one)));
}
