import pMap from "p-map";
import { KubestowError, messageOf, UsageError } from "../model/errors.js";
import { Journal } from "../model/events.js";
import type { Report } from "../model/report.js";
import type { Store } from "../model/store.js";
import { count } from "../model/words.js";
import { readContents } from "../store/contents.js";
import { findArchives, type StoreQuery } from "../store/find-archives.js";
import { receiptName, seriesOf } from "../store/receipt.js";
import { type Decision, decideRetention, policyOf, type RetentionOptions } from "../store/retention.js";
import type { SavedArchive } from "../store/save-archive.js";
import { type ListedArchive, listed } from "./list.js";

export interface ForgetOptions extends Omit<StoreQuery, "before">, RetentionOptions {
  /** Say what would be removed, and remove nothing. */
  dryRun?: boolean | undefined;
}

/** What retention did with an archive, or in a dry run would do. */
export interface RetainedArchive extends ListedArchive {
  outcome: "kept" | "removed" | "failed";
  reason: string;
}

export interface ForgetReport extends Report {
  dryRun: boolean;
  counts: Record<"archives" | RetainedArchive["outcome"], number>;
  /** Newest first. */
  archives: RetainedArchive[];
}

interface Removal {
  store: Store;
  signal: AbortSignal | undefined;
  dryRun?: boolean;
}

/** Applies a retention policy to each series of archives in a store. Needs no key and no cluster. */
export async function forget(options: ForgetOptions): Promise<ForgetReport> {
  const { signal, dryRun = false } = options;
  const journal = new Journal(options.onEvent);
  const policy = policyOf(options);
  if (!policy) {
    const hint = "pass --keep-last, --keep-daily, --keep-weekly or --keep-monthly";
    throw new UsageError("usage", "forget needs to know what to keep", { hint });
  }
  const { store, archives: found } = await findArchives(options, journal);
  if (found.length === 0) journal.warn("no-archive", `found no matching archive in ${store.locate("")}`);
  const archives = await carryOut(decideRetention(found, policy, { now: Date.now() }), { store, signal, dryRun });
  for (const { outcome, reason } of archives) if (outcome === "failed") journal.gap("retention-failed", reason);

  const total = (outcome: string) => archives.filter((archive) => archive.outcome === outcome).length;
  const counts = { archives: archives.length, kept: total("kept"), removed: total("removed"), failed: total("failed") };
  return { result: journal.result, dryRun, counts, archives, warnings: journal.warnings };
}

/** Thins out the series of a new backup. The backup is good whatever happens here, so a failure is only a warning. */
export async function forgetAfterBackup(
  { store, policy, signal }: Removal & { policy: RetentionOptions },
  { name, receipt }: Pick<SavedArchive, "name" | "receipt">,
  journal: Journal,
): Promise<RetainedArchive[] | undefined> {
  if (receipt.result !== "complete") {
    journal.note("no archive is removed, since this backup is incomplete");
    return undefined;
  }
  journal.phase("applying retention");
  try {
    const wanted = (other: string) => other.startsWith(`${receipt.set}-${receipt.clusterId}-`);
    const found = await readContents(store, { wanted, signal }, journal);
    const series = found.filter((other) => other.receipt && seriesOf(other.receipt) === seriesOf(receipt));
    const decisions = decideRetention(series, policy, { now: Date.now(), justWritten: name });
    const archives = await carryOut(decisions, { store, signal });
    const failed = archives.filter(({ outcome }) => outcome === "failed");
    if (failed[0]) journal.warn("retention-failed", `${count(failed.length, "removal")} failed: ${failed[0].reason}`);
    return archives;
  } catch (error) {
    signal?.throwIfAborted();
    if (!(error instanceof KubestowError)) throw error;
    journal.warn("retention-failed", `no archive is removed: ${error.message}`);
    return undefined;
  }
}

async function carryOut(decisions: Decision[], { store, signal, dryRun }: Removal): Promise<RetainedArchive[]> {
  const settle = async ({ archive, keep, reason }: Decision): Promise<RetainedArchive> => {
    const entry = listed(archive, store);
    try {
      if (!keep && !dryRun && !signal?.aborted) {
        // In this order, an archive that the store refuses to remove keeps its receipt.
        await store.remove(archive.name);
        await store.remove(receiptName(archive.name));
      }
      return { ...entry, outcome: keep ? "kept" : "removed", reason };
    } catch (error) {
      return { ...entry, outcome: "failed", reason: messageOf(error) };
    }
  };
  // An interruption waits for the removals under way, so that none stops between an archive and its receipt.
  const archives = await pMap(decisions, settle, { concurrency: 8 });
  signal?.throwIfAborted();
  return archives;
}
