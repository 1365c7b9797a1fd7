import { hasStatus } from "../model/cluster.js";
import { upsert } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { formatId, type Identity, identityOf } from "../model/id.js";
import type { KubeObject, RawObject } from "../model/object.js";
import type { ServedType } from "../model/resource-type.js";

/** Why an object is in a backup. */
export type Ground = "included" | "dependent" | "referenced" | "attached" | "container";

export interface Taken extends RawObject {
  id: string;
  type: ServedType;
  identity: Identity;
  ground: Ground;
}

/** Must go through the whole batch before it resolves; the batch is made as it does. */
export type Sink = (batch: Iterable<Taken>) => Promise<void>;

/** What has been taken so far. Hands each object on once. */
export class Harvest {
  readonly ids = new Set<string>();
  readonly uids = new Set<string>();
  /** Per type, the namespaces of its taken objects. */
  readonly places = new Map<ServedType, Set<string | undefined>>();
  /** The types of which a rule included an object. */
  readonly includedTypes = new Set<ServedType>();
  /** The kinds that could not be read, somewhere or at all. */
  readonly failed = new Set<string>();

  constructor(
    private readonly sink: Sink,
    private readonly journal: Journal,
    private readonly onTaken: (taken: Taken) => void,
    private readonly isIgnored?: (resource: string, object: KubeObject) => boolean,
  ) {}

  async take(type: ServedType, objects: Iterable<RawObject>, ground: Ground, accepts?: (raw: RawObject) => boolean) {
    await this.sink(this.#fresh(type, objects, ground, accepts));
    this.journal.progress(this.ids.size);
  }

  /** For `.catch()`: a kind that the server will not show leaves a gap, and the rest goes on. */
  asGap({ resource }: ServedType, namespace: string | undefined): (error: unknown) => undefined {
    return (error) => {
      if (!hasStatus(error)) throw error;
      this.failed.add(resource);
      const place = namespace ? `${resource} in ${namespace}` : resource;
      this.journal.warn(error.status === 403 ? "forbidden" : "unreadable", `cannot read ${place}: ${error.message}`);
      return undefined;
    };
  }

  *#fresh(
    type: ServedType,
    objects: Iterable<RawObject>,
    ground: Ground,
    accepts?: (raw: RawObject) => boolean,
  ): Iterable<Taken> {
    for (const raw of objects) {
      const identity = identityOf(type.resource, raw.view);
      const id = formatId(identity);
      const { uid } = raw.view.metadata;
      // The UID gives away an object that is served under two groups.
      if (this.ids.has(id) || (uid && this.uids.has(uid)) || accepts?.(raw) === false) continue;
      if (this.isIgnored?.(type.resource, raw.view)) continue;
      this.ids.add(id);
      if (uid) this.uids.add(uid);
      upsert(this.places, type, () => new Set()).add(identity.namespace);
      if (ground === "included") this.includedTypes.add(type);
      const taken = { bytes: raw.bytes, view: raw.view, id, type, identity, ground };
      this.onTaken(taken);
      yield taken;
    }
  }
}
