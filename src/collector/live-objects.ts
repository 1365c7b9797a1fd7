import { type BodyHandle, BodyStore } from "../archive/body-store.js";
import type { Address, Cluster } from "../model/cluster.js";
import { type KubeObject, parseObject, type RawObject } from "../model/object.js";
import { readEach } from "./read-each.js";

/** An object that the target has. */
export interface LiveObject {
  uid: string;
  isDying: boolean;
  body: BodyHandle;
}

export type ObjectTest = (id: string, object: KubeObject) => boolean;

/** What a cluster has at the addresses that were asked for. One that cannot be read counts as absent. */
export class LiveObjects {
  readonly bodies: BodyStore;
  /** The IDs that the server refused to answer for. */
  readonly unreadable = new Set<string>();
  /** The IDs of those that have passed `isMarked`. To ask while they arrive spares reading each again. */
  readonly marked = new Set<string>();
  readonly #found = new Map<string, LiveObject>();

  constructor(
    memoryBytes?: number,
    private readonly isMarked?: ObjectTest,
  ) {
    this.bodies = new BodyStore(memoryBytes);
  }

  get(id: string): LiveObject | undefined {
    return this.#found.get(id);
  }

  read(live: LiveObject): KubeObject {
    return parseObject(this.bodies.get(live.body));
  }

  async lookUp(cluster: Cluster, addresses: Iterable<Address>): Promise<void> {
    const keep = (id: string, { bytes, view }: RawObject) => {
      const { metadata } = view;
      if (this.isMarked?.(id, view)) this.marked.add(id);
      const isDying = Boolean(metadata.deletionTimestamp);
      this.#found.set(id, { uid: metadata.uid ?? "", isDying, body: this.bodies.put(bytes) });
    };
    for (const id of (await readEach(cluster, addresses, keep)).keys()) this.unreadable.add(id);
  }

  close(): void {
    this.bodies.close();
  }
}
