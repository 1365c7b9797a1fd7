import pMap from "p-map";
import type { Journal } from "../model/events.js";
import { formatId, type Identity, identityOf } from "../model/id.js";
import type { ServedType } from "../model/resource-type.js";
import { firstMatch, matcherOf } from "../resourceset/selector.js";
import { asGap, type Harvest } from "./harvest.js";
import { isStored, listingsFor } from "./listings.js";
import type { Selection } from "./selection.js";
import type { Snapshot } from "./snapshot.js";

interface Candidate {
  type: ServedType;
  identity: Identity;
  owners: string[];
}

const SIDE_BY_SIDE = 8;

/** Takes the objects that a set's `dependents` match, once one of their owners is taken. */
export class Dependents {
  #waiting: Candidate[] | undefined;

  constructor(
    private readonly snapshot: Snapshot,
    private readonly selection: Selection,
    private readonly harvest: Harvest,
    private readonly journal: Journal,
  ) {}

  /** Returns whether it found any; their own dependents are for the next call. */
  async takeNext(): Promise<boolean> {
    const waiting = this.#waiting ?? (await this.#candidates());
    const isDue = ({ owners }: Candidate) => owners.some((uid) => this.harvest.uids.has(uid));
    const due = waiting.filter(isDue);
    this.#waiting = waiting.filter((candidate) => !isDue(candidate));
    await pMap(due, (candidate) => this.#take(candidate), { concurrency: SIDE_BY_SIDE });
    return due.length > 0;
  }

  async #take({ type, identity }: Candidate): Promise<void> {
    const raw = await this.snapshot.get(type, identity).catch(asGap(this.journal, type.resource, identity.namespace));
    const rule = raw && firstMatch(this.selection.set.dependents, type, raw.view);
    if (!raw || !rule || this.selection.excludedBy(type, raw.view)) return;
    this.selection.countHit(rule);
    await this.harvest.take(type, [raw], "dependent");
  }

  async #candidates(): Promise<Candidate[]> {
    const { set, namespaces: only } = this.selection;
    if (set.dependents.length === 0) return [];
    const scope = { only, existing: await this.snapshot.namespaces() };
    const types = this.snapshot.types.all.filter(
      (type) =>
        isStored(type) &&
        !this.selection.excludesWhole(type) &&
        !set.include.some((rule) => matcherOf(rule).coversWholeType(type)),
    );
    const listings = types.flatMap((type) => listingsFor(type, set.dependents.map(matcherOf), scope));
    const found = await pMap(
      listings,
      ({ type, namespace, labels }) =>
        this.#owned(type, namespace, labels).catch(asGap(this.journal, type.resource, namespace)),
      { concurrency: SIDE_BY_SIDE },
    );
    return found.flatMap((candidates) => candidates ?? []);
  }

  async #owned(type: ServedType, namespace: string | undefined, labels: string | undefined): Promise<Candidate[]> {
    const candidates: Candidate[] = [];
    for await (const page of this.snapshot.list(type, namespace, { labels, metadataOnly: true })) {
      for (const { view } of page) {
        const identity = identityOf(type.resource, view);
        const owners = (view.metadata.ownerReferences ?? []).map(({ uid }) => uid);
        if (owners.length > 0 && !this.harvest.ids.has(formatId(identity))) candidates.push({ type, identity, owners });
      }
    }
    return candidates;
  }
}
