import { isEmpty } from "../json/json.js";
import { combinePatches } from "../json/merge-patch.js";
import { type Address, type Cluster, hasStatus } from "../model/cluster.js";
import { fieldManagersOf, OWN_MANAGER, ownershipPatch, sameOwnership, withClaims } from "../model/field-ownership.js";
import { parseId } from "../model/id.js";
import { type FieldsEntry, type KubeObject, parseObject } from "../model/object.js";
import { type Hold, releasePatch } from "./hold.js";

const CONFLICT_ATTEMPTS = 20;
const AS_KUBESTOW = { manager: OWN_MANAGER };

export function addressOf({ id, version }: Pick<Hold, "id" | "version">): Address {
  return { ...parseId(id), version };
}

/** Puts a hold on an object that exists. Its record must already be saved. */
export async function impose(cluster: Cluster, hold: Hold): Promise<KubeObject> {
  return (await cluster.patch(addressOf(hold), hold.held, AS_KUBESTOW)).object;
}

/** Gives the held fields their true values and owners back. An object that is gone needs nothing. */
export async function lift(cluster: Cluster, hold: Hold): Promise<KubeObject | undefined> {
  const address = addressOf(hold);
  const released = await withFreshCopy(cluster, address, undefined, async (live) => {
    const patch = releasePatch(live, hold);
    if (isEmpty(patch)) return live;
    const guarded = combinePatches(patch, { metadata: { resourceVersion: live.metadata.resourceVersion } });
    return (await cluster.patch(address, guarded, AS_KUBESTOW)).object;
  });
  return released && setOwnership(cluster, address, released, (live) => withClaims(fieldManagersOf(live), hold.claims));
}

/** Rewrites an object's field managers, unless they are already as wanted. */
export function setOwnership(
  cluster: Cluster,
  address: Address,
  known: KubeObject,
  wanted: (live: KubeObject) => FieldsEntry[],
): Promise<KubeObject | undefined> {
  return withFreshCopy(cluster, address, known, async (live) => {
    const entries = wanted(live);
    if (sameOwnership(fieldManagersOf(live), entries)) return live;
    const { object } = await cluster.patch(address, ownershipPatch(live, entries), AS_KUBESTOW);
    if (fieldManagersOf(object).length > 0 || entries.length === 0) return object;
    // The server drops every entry if it cannot convert one of them, as while a conversion webhook is down.
    const atOneVersion = entries.map((entry) => ({ ...entry, apiVersion: object.apiVersion }));
    return (await cluster.patch(address, ownershipPatch(object, atOneVersion), AS_KUBESTOW)).object;
  });
}

/** Runs a guarded write, again on a fresh copy for as long as somebody else writes first. */
export async function withFreshCopy<T>(
  cluster: Cluster,
  address: Address,
  known: KubeObject | undefined,
  write: (live: KubeObject) => Promise<T>,
): Promise<T | undefined> {
  for (let attempt = 1; ; attempt++) {
    const raw = attempt === 1 && known ? undefined : await cluster.get(address);
    const live = raw ? parseObject(raw.bytes) : attempt === 1 ? known : undefined;
    if (!live) return undefined;
    try {
      return await write(live);
    } catch (error) {
      if (!hasStatus(error, 409) || attempt === CONFLICT_ATTEMPTS) throw error;
    }
  }
}
