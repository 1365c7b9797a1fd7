import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { parseJson, sameJson, stringifyJson } from "../json/json.js";
import { getAt, textAt } from "../json/path.js";
import { type Address, type Cluster, ignoring } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { OWN_MANAGER } from "../model/field-ownership.js";
import { formatId } from "../model/id.js";
import { LIMITS } from "../model/limits.js";
import type { KubeObject } from "../model/object.js";
import { holdSchema } from "./hold.js";

export const RECORD_NAME = "kubestow-holds";
/** The `cluster` set excludes what has this label, so that no restore writes it. */
export const STATE_LABELS = { "kubestow/state": "true" };

const RECORD_VERSION = 1;
/** A ConfigMap holds 1 MiB. */
const MAX_PLAIN_BYTES = 900_000;

const recordedHoldSchema = holdSchema.extend({
  /**
   * - `restoring`: a restore is running, or did not finish.
   * - `arriving`: the same in the target of a migration, whose source may have been released again.
   * - `kept`: a restore finished, with `--keep-held`.
   * - `migrating`: this is the source of a migration that has released nothing in its target.
   * - `migrated`: this is the source of a migration whose target may be live.
   */
  state: z.enum(["restoring", "arriving", "kept", "migrating", "migrated"]),
  /** In a source: the UID of the target's `kube-system`. */
  movedTo: z.string().optional(),
});
export type RecordedHold = z.infer<typeof recordedHoldSchema>;

const recordSchema = z.object({ version: z.literal(RECORD_VERSION), holds: z.array(recordedHoldSchema) });

type Content = { data?: unknown; binaryData?: unknown };

/** The ConfigMap that keeps the true values of held objects, for any later run on any machine. */
export class HoldRecord {
  readonly holds = new Map<string, RecordedHold>();
  readonly address: Address;
  #stored: KubeObject | undefined;
  /** What has been sent since `#stored` was known. It may have arrived, with the answer lost. */
  #unconfirmed: Content[] = [];

  constructor(namespace: string) {
    this.address = { resource: "configmaps", version: "v1", namespace, name: RECORD_NAME };
  }

  static async load(cluster: Cluster, namespace: string): Promise<HoldRecord> {
    const record = new HoldRecord(namespace);
    return record.adopt((await cluster.get(record.address))?.view);
  }

  /** A user who may not read the record cannot have written one there either. */
  static async loadIfAllowed(cluster: Cluster, namespace: string): Promise<HoldRecord> {
    return (await HoldRecord.load(cluster, namespace).catch(ignoring(403))) ?? new HoldRecord(namespace);
  }

  adopt(configMap: KubeObject | undefined): this {
    this.#stored = configMap;
    for (const hold of configMap ? decode(configMap, formatId(this.address)).holds : []) this.holds.set(hold.id, hold);
    return this;
  }

  /** Changes whenever the stored record does. */
  get revision(): string | undefined {
    return this.#stored?.metadata.resourceVersion;
  }

  /** Writes the record, or removes it once it is empty. Fails if another run has written it meanwhile. */
  async save(cluster: Cluster): Promise<void> {
    if (this.holds.size === 0) return this.#remove(cluster);
    const content = encode(stringifyJson({ version: RECORD_VERSION, holds: [...this.holds.values()] }));
    if (this.#stored && sameContent(this.#stored, content) && this.#unconfirmed.length === 0) return;
    this.#unconfirmed.push(content);
    const written = await this.#write(cluster, content).catch(ignoring(409));
    if (!written) await this.checkUntouched(cluster);
    this.#stored = written ?? (await this.#write(cluster, content));
    this.#unconfirmed = [];
  }

  /** Fails if another run has written the record since this one read it. */
  async checkUntouched(cluster: Cluster): Promise<void> {
    this.#stored = await this.#reread(cluster);
  }

  async #write(cluster: Cluster, content: Content): Promise<KubeObject> {
    const { name, namespace = "" } = this.address;
    const resourceVersion = this.revision;
    const metadata = { name, namespace, labels: STATE_LABELS, ...(resourceVersion ? { resourceVersion } : {}) };
    const body = { apiVersion: "v1", kind: "ConfigMap", metadata, ...content };
    const options = { manager: OWN_MANAGER };
    const writing = resourceVersion
      ? cluster.replace(this.address, body, options)
      : cluster.create(this.address, body, options);
    return (await writing).object;
  }

  async #remove(cluster: Cluster): Promise<void> {
    const current = (this.#stored || this.#unconfirmed.length > 0) && (await this.#reread(cluster));
    if (current) await cluster.delete(this.address, current.metadata);
    this.#stored = undefined;
    this.#unconfirmed = [];
  }

  /** A run that stalled, and lost the lock without knowing it yet, must not overwrite its successor's record. */
  async #reread(cluster: Cluster): Promise<KubeObject | undefined> {
    const current = (await cluster.get(this.address))?.view;
    const known = [...this.#unconfirmed, ...(this.#stored ? [this.#stored] : [])];
    if (!current || known.some((content) => sameContent(content, current))) return current;
    throw new KubestowError("lock-lost", `something else has changed the record of holds ${formatId(this.address)}`, {
      hint: "let any other kubestow run finish, then run this one again",
    });
  }
}

function sameContent(a: Content | KubeObject, b: Content | KubeObject): boolean {
  return sameJson(a.data, b.data) && sameJson(a.binaryData, b.binaryData);
}

function encode(text: string): Content {
  if (Buffer.byteLength(text) <= MAX_PLAIN_BYTES) return { data: { "holds.json": text } };
  return { binaryData: { "holds.json.gz": gzipSync(text).toString("base64") } };
}

function decode(configMap: KubeObject, id: string): z.infer<typeof recordSchema> {
  let value: unknown;
  try {
    const packed = Buffer.from(textAt(configMap, "binaryData", "holds.json.gz") ?? "", "base64");
    value = parseJson(
      textAt(configMap, "data", "holds.json") ?? `${gunzipSync(packed, { maxOutputLength: LIMITS.indexBytes })}`,
    );
    return recordSchema.parse(value);
  } catch (cause) {
    const isNewer = Number(getAt(value, ["version"])) > RECORD_VERSION;
    const [reason, hint] = isNewer
      ? ["a newer kubestow wrote it", "use that version"]
      : ["it is damaged", "set the held objects back by hand, then delete it"];
    throw new KubestowError("invalid-record", `cannot read the record of holds ${id}: ${reason}`, { cause, hint });
  }
}
