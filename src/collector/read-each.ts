import pMap from "p-map";
import type { Discovery } from "../model/cluster.js";
import { type Address, type ApiError, type Cluster, type Collection, hasStatus, UNREADABLE } from "../model/cluster.js";
import { groupBy } from "../model/collections.js";
import type { Identity } from "../model/id.js";
import { formatId, idOf } from "../model/id.js";
import type { RawObject } from "../model/object.js";

/** Up to this many objects are read one by one, and up to this many namespaces are listed one by one. */
const FEW_OBJECTS = 4;
const FEW_NAMESPACES = 16;
const CONCURRENCY = 4;

/**
 * Shows `visit` those of the objects that exist, by as few requests as permissions allow. Returns, by ID, the refusal for
 * each that could not be read. With `metadataOnly`, it lists even for a few.
 */
export async function readEach(
  cluster: Cluster,
  addresses: Iterable<Address>,
  visit: (id: string, raw: RawObject) => void,
  { metadataOnly = false } = {},
): Promise<Map<string, ApiError>> {
  const refusals = new Map<string, ApiError>();
  const refusalIn = (error: unknown) => {
    if (hasStatus(error, ...UNREADABLE)) return error;
    throw error;
  };

  /** Returns `false` if listing is not allowed. */
  const list = async (wanted: Address[], namespace: string | undefined) => {
    const { resource, version, name } = wanted[0] as Address;
    const collection: Collection = { resource, version, namespace };
    const ids = new Map<string, string>();
    for (const id of wanted.map(idOfAddress)) ids.set(id, id);
    try {
      for await (const page of cluster.list(collection, { metadataOnly, name: ids.size === 1 ? name : undefined })) {
        for (const raw of page) {
          const id = ids.get(idOf(resource, raw.view));
          if (id) visit(id, raw);
        }
      }
    } catch (error) {
      // One object that cannot be converted fails a whole list.
      if (hasStatus(error, 403, 405) || (hasStatus(error, 500) && wanted.length <= FEW_OBJECTS)) return false;
      for (const id of ids.keys()) refusals.set(id, refusalIn(error));
    }
    return true;
  };
  const get = async (address: Address) => {
    const raw = await cluster.get(address).catch((error) => void refusals.set(formatId(address), refusalIn(error)));
    if (raw) visit(idOfAddress(address), raw);
  };
  const readKind = async (ofKind: Address[]) => {
    const byNamespace = groupBy(ofKind, ({ namespace }) => namespace);
    if (byNamespace.size > FEW_NAMESPACES && (await list(ofKind, undefined))) return;
    const readIn = async ([namespace, here]: [string | undefined, Address[]]) => {
      if ((metadataOnly || here.length > FEW_OBJECTS) && (await list(here, namespace))) return;
      await pMap(here, get, { concurrency: cluster.concurrency });
    };
    await pMap(byNamespace, readIn, { concurrency: ofKind.length > byNamespace.size * 100 ? 2 : CONCURRENCY });
  };

  const kinds = groupBy(addresses, ({ resource, version }) => `${resource}/${version}`);
  await pMap(kinds.values(), readKind, { concurrency: CONCURRENCY });
  return refusals;
}

/** Each at the version that the cluster prefers. Those of kinds that it does not serve are left out. */
export function addressesOf(identities: readonly Identity[], { types }: Discovery): Address[] {
  return identities.flatMap((identity) => {
    const version = types.get(identity.resource)?.versions[0].name;
    return version ? { ...identity, version } : [];
  });
}

/** An item's own ID is used where there is one: at 200,000 objects, each further copy of the IDs costs 15 MB. */
function idOfAddress(address: Address & { id?: string }): string {
  return address.id ?? formatId(address);
}
