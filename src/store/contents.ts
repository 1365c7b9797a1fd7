import { setMaxListeners } from "node:events";
import { addAbortSignal } from "node:stream";
import pMap from "p-map";
import { KubestowError, messageOf } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import type { Store, StoredFile } from "../model/store.js";
import { ARCHIVE_SUFFIX, nameFor, type Receipt, receiptName, receiptSchema, timeInName } from "./receipt.js";

const MAX_RECEIPT_BYTES = 64 * 1024;
/** These say nothing of a receipt. Passing over its archive would let an outage change what `latest` is. */
const OUTAGES = ["store-unreachable", "store-credentials"];

export interface KnownArchive extends StoredFile {
  receipt: Receipt;
}

export interface UnknownArchive extends StoredFile {
  receipt?: undefined;
  /** Why nothing is known of it. */
  problem: string;
}

export type StoredArchive = KnownArchive | UnknownArchive;

export interface Reading {
  /** Spares reading the receipts of archives that are of no interest. */
  wanted(name: string): boolean;
  signal?: AbortSignal | undefined;
}

/** A store's archives with their receipts, newest first. */
export async function readContents(store: Store, { wanted, signal }: Reading, journal: Journal) {
  // Each read in flight listens to it, and Node 20 warns of more than ten listeners.
  if (signal) setMaxListeners(0, signal);
  const files = await store.list();
  const names = new Set(files.map(({ name }) => name));
  for (const name of names) {
    const archive = name.replace(/\.json$/, "");
    if (timeInName(archive) && wanted(archive) && !names.has(archive))
      journal.warn("missing-archive", `${store.locate(name)} is the receipt of an archive that is gone`);
  }
  const describe = async (file: StoredFile): Promise<StoredArchive> => {
    if (!names.has(receiptName(file.name))) return { ...file, problem: "it has no receipt" };
    try {
      return { ...file, receipt: await readReceipt(store, file, signal) };
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof KubestowError) || OUTAGES.includes(error.code)) throw error;
      journal.warn("unusable-receipt", `${store.locate(file.name)} is passed over: ${messageOf(error)}`);
      return { ...file, problem: messageOf(error) };
    }
  };
  const archives = files.filter(({ name }) => name.endsWith(ARCHIVE_SUFFIX) && wanted(name));
  return (await pMap(archives, describe, { concurrency: 8, signal })).sort(newestFirst);
}

export function isKnown(archive: StoredArchive): archive is KnownArchive {
  return archive.receipt !== undefined;
}

/** In milliseconds; 0 where not even the name tells. */
export function timeOf({ name, receipt }: StoredArchive): number {
  return Date.parse(receipt?.time ?? timeInName(name) ?? "") || 0;
}

export function newestFirst(a: StoredArchive, b: StoredArchive): number {
  return timeOf(b) - timeOf(a) || (a.name < b.name ? -1 : 1);
}

/** A receipt counts only for the very file that it describes. */
async function readReceipt(store: Store, file: StoredFile, signal: AbortSignal | undefined): Promise<Receipt> {
  const bytes = await readStart(store, receiptName(file.name), signal);
  if (bytes.length > MAX_RECEIPT_BYTES)
    throw new KubestowError("unusable-receipt", "its receipt is too large to be one");
  const receipt = parseReceipt(bytes);
  if (nameFor(receipt) !== file.name)
    throw new KubestowError("unusable-receipt", "its receipt describes another archive");
  if (receipt.size !== file.size)
    throw new KubestowError("unusable-receipt", `it has ${file.size} bytes, and its receipt says ${receipt.size}`);
  return receipt;
}

/** Stops once it has more than any receipt holds. */
async function readStart(store: Store, name: string, signal: AbortSignal | undefined): Promise<Buffer> {
  const source = await store.read(name);
  let bytes = Buffer.alloc(0);
  try {
    for await (const chunk of signal ? addAbortSignal(signal, source) : source) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length > MAX_RECEIPT_BYTES) break;
    }
    return bytes;
  } catch (cause) {
    throw new KubestowError("store-unreachable", `cannot read ${store.locate(name)}: ${messageOf(cause)}`, { cause });
  }
}

function parseReceipt(bytes: Buffer): Receipt {
  try {
    return receiptSchema.parse(JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes)));
  } catch {
    throw new KubestowError("unusable-receipt", "its receipt is not valid");
  }
}
