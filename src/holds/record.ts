import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { type Address, type Cluster, hasStatus } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { OWN_MANAGER } from "../model/field-ownership.js";
import { formatId } from "../model/id.js";
import { parseJson, stringifyJson } from "../model/json.js";
import { LIMITS } from "../model/limits.js";
import type { KubeObject } from "../model/object.js";
import { getAt, textAt } from "../model/path.js";
import { holdSchema } from "./hold.js";

export const DEFAULT_STATE_NAMESPACE = "kube-system";
export const RECORD_NAME = "kubestow-holds";
/** The `cluster` set excludes what has this label, so that no restore writes it. */
export const STATE_LABELS = { "kubestow/state": "true" };

const RECORD_VERSION = 1;
/** A ConfigMap holds 1 MiB. */
const MAX_PLAIN_BYTES = 900_000;

const recordedHoldSchema = holdSchema.extend({
  /**
   * - `restoring`: a restore is running, or did not finish.
   * - `kept`: a restore finished, with `--keep-held`.
   * - `migrating`: this is the source of a migration that has released nothing in its target.
   * - `migrated`: this is the source of a migration whose target may be live.
   */
  state: z.enum(["restoring", "kept", "migrating", "migrated"]),
  /** In a source: the UID of the target's `kube-system`. */
  movedTo: z.string().optional(),
});
export type RecordedHold = z.infer<typeof recordedHoldSchema>;

const recordSchema = z.object({ version: z.literal(RECORD_VERSION), holds: z.array(recordedHoldSchema) });

/** The ConfigMap that keeps the true values of held objects, for any later run on any machine. */
export class HoldRecord {
  readonly holds = new Map<string, RecordedHold>();
  readonly address: Address;
  #stored: KubeObject | undefined;

  constructor(namespace: string) {
    this.address = { resource: "configmaps", version: "v1", namespace, name: RECORD_NAME };
  }

  static async load(cluster: Cluster, namespace: string): Promise<HoldRecord> {
    const record = new HoldRecord(namespace);
    return record.adopt((await cluster.get(record.address))?.view);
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

  /** Writes the record, or removes it once it is empty. The caller holds the lock. */
  async save(cluster: Cluster): Promise<void> {
    if (this.holds.size === 0) {
      if (this.#stored) await cluster.delete(this.address, this.#stored.metadata.uid ?? "");
      this.#stored = undefined;
      return;
    }
    const { name, namespace } = this.address;
    const text = stringifyJson({ version: RECORD_VERSION, holds: [...this.holds.values()] });
    const metadata = { name, namespace: namespace ?? "", labels: STATE_LABELS };
    const body = { apiVersion: "v1", kind: "ConfigMap", metadata, ...encode(text) };
    const options = { manager: OWN_MANAGER };
    const replace = () => cluster.replace(this.address, body, options);
    const create = () =>
      cluster
        .create(this.address, body, options)
        .catch((error) => (hasStatus(error, 409) ? replace() : Promise.reject(error)));
    this.#stored = (await (this.#stored ? replace() : create())).object;
  }
}

function encode(text: string): Record<string, unknown> {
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
