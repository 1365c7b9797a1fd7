import pMap from "p-map";
import { type BodyHandle, BodyStore } from "../archive/body-store.js";
import { type Address, type Cluster, type Collection, hasStatus, ignoring } from "../model/cluster.js";
import { groupBy } from "../model/collections.js";
import { formatId, idOf } from "../model/id.js";
import { type KubeObject, parseObject, type RawObject } from "../model/object.js";

/** An object that the target has. */
export interface LiveObject {
  uid: string;
  isDying: boolean;
  body: BodyHandle;
}

/** Up to this many objects are read one by one, and up to this many namespaces are listed one by one. */
const FEW_OBJECTS = 4;
const FEW_NAMESPACES = 16;
const SIDE_BY_SIDE = 4;
const MEMORY_BYTES = 24 * 1024 * 1024;

/** What a cluster has at the addresses that were asked for. One that cannot be read counts as absent. */
export class LiveObjects {
  readonly bodies = new BodyStore(MEMORY_BYTES);
  /** The IDs that the server refused to answer for. */
  readonly unreadable = new Set<string>();
  readonly #found = new Map<string, LiveObject>();

  get(id: string): LiveObject | undefined {
    return this.#found.get(id);
  }

  read(live: LiveObject): KubeObject {
    return parseObject(this.bodies.get(live.body));
  }

  async lookUp(cluster: Cluster, addresses: Iterable<Address>): Promise<void> {
    const groups = groupBy(addresses, ({ resource, version }) => `${resource}/${version}`);
    await pMap(groups.values(), (group) => this.#lookUpKind(cluster, group), { concurrency: SIDE_BY_SIDE });
  }

  close(): void {
    this.bodies.close();
  }

  async #lookUpKind(cluster: Cluster, addresses: Address[]): Promise<void> {
    const byNamespace = groupBy(addresses, ({ namespace }) => namespace);
    if (byNamespace.size > FEW_NAMESPACES && (await this.#list(cluster, addresses, undefined))) return;
    const lookUpIn = async ([namespace, here]: [string | undefined, Address[]]) => {
      if (here.length > FEW_OBJECTS && (await this.#list(cluster, here, namespace))) return;
      await pMap(here, (address) => this.#get(cluster, address), { concurrency: cluster.concurrency });
    };
    await pMap(byNamespace, lookUpIn, { concurrency: addresses.length > byNamespace.size * 100 ? 2 : SIDE_BY_SIDE });
  }

  /** Returns `false` if listing is not allowed. */
  async #list(cluster: Cluster, addresses: Address[], namespace: string | undefined): Promise<boolean> {
    const { resource, version } = addresses[0] as Collection;
    const wanted = new Map(addresses.map(idOfAddress).map((id) => [id, id]));
    try {
      for await (const page of cluster.list({ resource, version, namespace })) {
        for (const raw of page) {
          const id = wanted.get(idOf(resource, raw.view));
          if (id) this.#keep(id, raw);
        }
      }
    } catch (error) {
      if (hasStatus(error, 403, 405)) return false;
      ignoring()(error);
      for (const id of wanted.keys()) this.unreadable.add(id);
    }
    return true;
  }

  async #get(cluster: Cluster, address: Address): Promise<void> {
    try {
      const raw = await cluster.get(address);
      if (raw) this.#keep(idOfAddress(address), raw);
    } catch (error) {
      ignoring()(error);
      this.unreadable.add(formatId(address));
    }
  }

  #keep(id: string, { bytes, view }: RawObject): void {
    const { uid = "", deletionTimestamp } = view.metadata;
    this.#found.set(id, { uid, isDying: Boolean(deletionTimestamp), body: this.bodies.put(bytes) });
  }
}

/** An item's own ID is used where there is one: at 200,000 objects, each further copy of the IDs costs 15 MB. */
function idOfAddress(address: Address & { id?: string }): string {
  return address.id ?? formatId(address);
}
