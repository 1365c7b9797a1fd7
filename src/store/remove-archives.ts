import pMap from "p-map";
import { unique } from "../model/collections.js";
import { KubestowError, messageOf } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import type { Store } from "../model/store.js";
import { count } from "../model/words.js";
import { checkDigest, damagedArchive, type Fault } from "./check-digest.js";
import { isKnown, type KnownArchive, namesIn, type StoredArchive, stillThere } from "./contents.js";
import { receiptName } from "./receipt.js";
import type { Decision } from "./retention.js";

export interface Removal {
  store: Store;
  signal: AbortSignal | undefined;
  dryRun?: boolean;
  /** Removes the snapshots of archives that are gone, and returns the archives whose snapshots remain. */
  forgetSnapshots?(archives: KnownArchive[]): Promise<KnownArchive[]>;
}

export interface Settled {
  archive: StoredArchive;
  outcome: "kept" | "removed" | "failed";
  reason: string;
}

/** Carries out retention's decisions. Nothing goes until the archives that take its place have been found intact. */
export async function removeArchives(decisions: Decision[], removal: Removal, journal: Journal): Promise<Settled[]> {
  const { store, signal, dryRun } = removal;
  const faults = new Map<StoredArchive, Fault | undefined>();
  for (const survivor of unique(decisions.flatMap(({ replacements }) => replacements ?? [])))
    faults.set(survivor, await checkDigest(store, survivor, signal));

  const settle = async ({ archive, reason, replacements }: Decision): Promise<Settled> => {
    const faulty = replacements?.find((one) => faults.get(one));
    if (faulty) return { archive, outcome: "kept", reason: `${faulty.name} failed its check` };
    if (!replacements) return { archive, outcome: "kept", reason: faults.get(archive)?.message ?? reason };
    try {
      if (!dryRun && !signal?.aborted) await remove(archive, store, journal);
      return { archive, outcome: "removed", reason };
    } catch (error) {
      return { archive, outcome: "failed", reason: messageOf(error) };
    }
  };
  // An interruption waits for the removals under way, so that none stops between an archive and its receipt.
  const attempted = await pMap(decisions, settle, { concurrency: 8 });
  signal?.throwIfAborted();

  const gone = attempted.flatMap(({ archive, outcome }) => (outcome === "removed" ? archive : []));
  await removeSnapshotsOf(gone.filter(hasSnapshots), removal, journal);

  const settled = await withOtherRuns(attempted, store);
  const staying = settled.filter(({ outcome }) => outcome !== "removed").map(({ archive }) => archive);
  for (const one of stillThere(staying, store, journal)) {
    const isDamaged = !isKnown(one) && one.isDamaged;
    const fault = isDamaged ? damagedArchive(store.locate(one.name), one.problem) : faults.get(one);
    if (fault) journal.warn(fault.code, fault.message);
  }
  const failed = settled.filter(({ outcome }) => outcome === "failed");
  if (failed[0]) journal.warn("retention-failed", `${count(failed.length, "removal")} failed: ${failed[0].reason}`);
  return settled.filter(({ archive }) => !archive.isGone);
}

/**
 * In this order, an archive that the store refuses to remove keeps its receipt, and a kill leaves a receipt that the
 * next run removes. The note is all that a killed run can report.
 */
async function remove(archive: StoredArchive, store: Store, journal: Journal): Promise<void> {
  const { name, isGone } = archive;
  if (!isGone) await store.remove(name);
  if (!isGone) journal.note(`removed ${store.locate(name)}`);
  if (hasSnapshots(archive)) return;
  await store.remove(receiptName(name));
  if (isGone) journal.note(`removed ${store.locate(receiptName(name))}, whose archive was already gone`);
}

function hasSnapshots(archive: StoredArchive): archive is KnownArchive {
  return Boolean(archive.receipt?.snapshots);
}

/** A receipt stays for as long as its archive's snapshots do, so that a later run finds them. */
async function removeSnapshotsOf(archives: KnownArchive[], removal: Removal, journal: Journal): Promise<void> {
  if (archives.length === 0) return;
  const remaining = (await removal.forgetSnapshots?.(archives)) ?? archives;
  for (const { name } of archives.filter((one) => !removal.dryRun && !remaining.includes(one))) {
    await removal.store.remove(receiptName(name)).catch((error: unknown) => {
      journal.warn("retention-failed", `a removal failed: ${messageOf(error)}`);
    });
  }
}

/** A run with a stricter policy may have removed what this one keeps. */
async function withOtherRuns(settled: Settled[], store: Store): Promise<Settled[]> {
  const names = await namesIn(store).catch((error: unknown) => {
    if (!(error instanceof KubestowError)) throw error;
  });
  return settled.map((one) => {
    const { name, isGone } = one.archive;
    const hasVanished = one.outcome === "kept" && names && !names.has(isGone ? receiptName(name) : name);
    return hasVanished ? { ...one, outcome: "removed", reason: "something else removed it meanwhile" } : one;
  });
}
