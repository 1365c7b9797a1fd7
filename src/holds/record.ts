import { sameJson } from "../json/json.js";
import { type Address, type Cluster, ignoring, listAll } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { formatId } from "../model/id.js";
import type { KubeObject, RawObject } from "../model/object.js";
import { decodeRecord, encodeRecord, RECORD_NAME, type RecordedHold } from "./record-format.js";
import { type Content, STATE_LABEL, stateAddress, writeStateMap } from "./state-map.js";

export type { RecordedHold };

const PART = "holds-part";

interface Reader {
  get(address: Address): Promise<RawObject | undefined>;
}

/** The ConfigMap that keeps the true values of held objects, for any later run on any machine. */
export class HoldRecord {
  readonly holds = new Map<string, RecordedHold>();
  readonly address: Address & { namespace: string };
  /** Hears of each save before it is sent. */
  onSave = () => {};
  #stored: KubeObject | undefined;
  /** What has been sent since `#stored` was known. It may have arrived, with the answer lost. */
  #unconfirmed: Content[] = [];
  #hasParts = false;

  private constructor(namespace: string) {
    this.address = stateAddress(namespace, RECORD_NAME);
  }

  static async load(reader: Reader, namespace: string): Promise<HoldRecord> {
    const record = new HoldRecord(namespace);
    const read = async (name: string) => (await reader.get(stateAddress(namespace, name)))?.view;
    record.#stored = await read(RECORD_NAME);
    if (!record.#stored) return record;
    const { holds, hasParts } = await decodeRecord(record.#stored, read);
    for (const hold of holds) record.holds.set(hold.id, hold);
    record.#hasParts = hasParts;
    return record;
  }

  /** An empty one for a user who may not read it. Held objects then show only by their marks. */
  static async loadIfAllowed(reader: Reader, namespace: string): Promise<HoldRecord> {
    return (await HoldRecord.load(reader, namespace).catch(ignoring(403))) ?? new HoldRecord(namespace);
  }

  /** Changes whenever the stored record does. */
  get revision(): string | undefined {
    return this.#stored?.metadata.resourceVersion;
  }

  /** Writes the record, or removes it once it is empty. Fails if another run has written it meanwhile. */
  async save(cluster: Cluster): Promise<void> {
    this.onSave();
    const { head, parts } = encodeRecord([...this.holds.values()]);
    if (this.#stored && sameContent(this.#stored, head) && this.#unconfirmed.length === 0) return;
    this.#hasParts ||= parts.size > 0;
    for (const [name, content] of parts) {
      const address = stateAddress(this.address.namespace, name);
      await writeStateMap(cluster, address, content, undefined, { [STATE_LABEL]: PART }).catch(ignoring(409));
    }
    await (this.holds.size > 0 ? this.#write(cluster, head) : this.#remove(cluster));
    this.#unconfirmed = [];
    if (this.#hasParts) await this.#removeOtherParts(cluster, parts);
  }

  /** A run that stalled, and lost the lock without knowing it yet, must not overwrite its successor's record. */
  async checkUntouched(cluster: Cluster): Promise<void> {
    const current = (await cluster.get(this.address))?.view;
    const known = [...this.#unconfirmed, ...(this.#stored ? [this.#stored] : [])];
    if (current && !known.some((content) => sameContent(content, current))) {
      const hint = "let any other kubestow run finish, then run this one again";
      const message = `something else has changed the record of holds ${formatId(this.address)}`;
      throw new KubestowError("lock-lost", message, { hint });
    }
    this.#stored = current;
  }

  async #write(cluster: Cluster, content: Content): Promise<void> {
    this.#unconfirmed.push(content);
    const write = () => writeStateMap(cluster, this.address, content, this.#stored);
    const written = await write().catch(ignoring(404, 409));
    if (!written) await this.checkUntouched(cluster);
    this.#stored = written ?? (await write());
  }

  async #remove(cluster: Cluster): Promise<void> {
    if (this.#stored || this.#unconfirmed.length > 0) await this.checkUntouched(cluster);
    if (this.#stored) await cluster.delete(this.address, this.#stored.metadata);
    this.#stored = undefined;
  }

  /** By a list, so that the parts of a run that was killed between two writes go too. */
  async #removeOtherParts(cluster: Cluster, current: ReadonlyMap<string, Content>): Promise<void> {
    const parts = await listAll(cluster, this.address, { labels: `${STATE_LABEL}=${PART}`, metadataOnly: true });
    for (const { metadata } of parts.map(({ view }) => view))
      if (!current.has(metadata.name)) await cluster.delete({ ...this.address, name: metadata.name }, metadata);
    this.#hasParts = current.size > 0;
  }
}

function sameContent(a: Content | KubeObject, b: Content | KubeObject): boolean {
  return sameJson(a.data, b.data) && sameJson(a.binaryData, b.binaryData);
}
