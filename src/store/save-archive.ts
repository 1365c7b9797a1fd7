import { createHash } from "node:crypto";
import { FORMAT_VERSION, type Manifest, type Summary } from "../archive/format.js";
import { type ArchiveContent, type ArchiveKeys, ArchiveWriter } from "../archive/writer.js";
import { VERSION } from "../model/package.js";
import type { Bytes, Store } from "../model/store.js";
import { digestOf } from "../resourceset/load.js";
import { nameFor, type Receipt, receiptName } from "./receipt.js";

export interface SavedArchive {
  location: string;
  name: string;
  receipt: Receipt;
  summary: Summary;
}

export function newManifest(facts: Pick<Manifest, "purpose" | "cluster" | "set" | "namespaces">): Manifest {
  const createdAt = new Date().toISOString();
  return { formatVersion: FORMAT_VERSION, toolVersion: VERSION, createdAt, ...facts, setDigest: digestOf(facts.set) };
}

/** Streams an archive into a store, and then writes its receipt. */
export async function saveArchive(
  store: Store,
  content: ArchiveContent,
  keys: ArchiveKeys,
  signal?: AbortSignal,
): Promise<SavedArchive> {
  const { set, cluster, createdAt, purpose } = content.manifest;
  const name = nameFor({ set: set.name, clusterId: cluster.id, time: createdAt, purpose });
  const writer = new ArchiveWriter(content, keys);
  const hash = createHash("sha256");
  let size = 0;
  async function* measured(): Bytes {
    for await (const chunk of writer) {
      signal?.throwIfAborted();
      hash.update(chunk);
      size += chunk.length;
      yield chunk;
    }
  }
  await store.write(name, measured(), signal);

  const summary = writer.summary as Summary;
  const receipt = receiptFor(content.manifest, summary, size, `sha256:${hash.digest("hex")}`);
  async function* text(): Bytes {
    yield Buffer.from(`${JSON.stringify(receipt, null, 2)}\n`);
  }
  await store.write(receiptName(name), text()).catch(async (error: unknown) => {
    // Without a receipt, retention would never remove it and `latest` would never find it.
    await store.remove(name).catch(() => {});
    throw error;
  });
  return { location: store.locate(name), name, receipt, summary };
}

function receiptFor(
  { set, cluster, createdAt, purpose, namespaces }: Manifest,
  summary: Summary,
  size: number,
  digest: string,
): Receipt {
  const { result, signed, counts, warnings } = summary;
  const referencesLeftOut = warnings.filter(({ code }) => code === "reference-left-out").length;
  return {
    formatVersion: FORMAT_VERSION,
    set: set.name,
    setVersion: set.version,
    clusterId: cluster.id,
    clusterUid: cluster.uid,
    scope: namespaces && createHash("sha256").update(namespaces.toSorted().join()).digest("hex").slice(0, 12),
    time: createdAt,
    result,
    purpose,
    size,
    digest,
    signed,
    counts: { objects: counts.objects, warnings: warnings.length, referencesLeftOut },
  };
}
