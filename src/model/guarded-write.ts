// Every write to an object that exists carries the resourceVersion that was seen, and so fails instead of racing.
import type { JsonMap } from "../json/json.js";
import { combinePatches } from "../json/merge-patch.js";
import { type Address, type Cluster, hasStatus } from "./cluster.js";
import { fieldManagersOf, OWN_MANAGER, ownershipPatch, sameOwnership } from "./field-ownership.js";
import { type FieldsEntry, type KubeObject, parseObject } from "./object.js";

const CONFLICT_ATTEMPTS = 20;

export async function readObject(cluster: Cluster, address: Address): Promise<KubeObject | undefined> {
  const raw = await cluster.get(address);
  return raw && parseObject(raw.bytes);
}

/** Runs a guarded write, again on a fresh copy for as long as somebody else writes first. `undefined` if there is none. */
export async function withFreshCopy<T>(
  cluster: Cluster,
  address: Address,
  known: KubeObject | undefined,
  write: (live: KubeObject) => Promise<T>,
): Promise<T | undefined> {
  let live = known ?? (await readObject(cluster, address));
  for (let attempt = 1; live; attempt++) {
    try {
      return await write(live);
    } catch (error) {
      if (!hasStatus(error, 404, 409) || attempt === CONFLICT_ATTEMPTS) throw error;
      live = await readObject(cluster, address);
      if (live && error.status === 404) throw error;
    }
  }
  return undefined;
}

/** The same, but another object that has taken the name counts as none. */
export function withSameObject<T>(
  cluster: Cluster,
  address: Address,
  known: KubeObject,
  write: (live: KubeObject) => Promise<T>,
): Promise<T | undefined> {
  const { uid } = known.metadata;
  return withFreshCopy(cluster, address, known, async (live) => (live.metadata.uid === uid ? write(live) : undefined));
}

/** Applies a merge patch, if the object is still as `seen`. */
export async function patchSeen(
  cluster: Cluster,
  address: Address,
  seen: KubeObject,
  patch: JsonMap,
  manager = OWN_MANAGER,
): Promise<KubeObject> {
  const guarded = combinePatches(patch, { metadata: { resourceVersion: seen.metadata.resourceVersion } });
  return (await cluster.patch(address, guarded, { manager })).object;
}

/** Rewrites an object's field managers, unless they are already as wanted. */
export function setOwnership(
  cluster: Cluster,
  address: Address,
  known: KubeObject,
  wanted: (live: KubeObject) => FieldsEntry[],
): Promise<KubeObject | undefined> {
  return withSameObject(cluster, address, known, async (live) => {
    const entries = wanted(live);
    if (sameOwnership(fieldManagersOf(live), entries)) return live;
    const object = await patchSeen(cluster, address, live, ownershipPatch(entries));
    if (fieldManagersOf(object).length > 0 || entries.length === 0) return object;
    // The server drops every entry if it cannot convert one of them, as while a conversion webhook is down.
    const atOneVersion = entries.map((entry) => ({ ...entry, apiVersion: object.apiVersion }));
    return patchSeen(cluster, address, object, ownershipPatch(atOneVersion));
  });
}
