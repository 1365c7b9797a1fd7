import type { Archive } from "../archive/archive.js";
import { writeBackup } from "../collector/write-backup.js";
import { KubestowError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import { formatList } from "../model/words.js";
import { checkArrival } from "../restorer/check/arrival.js";
import { applyPlan, type RestoreReport, refuseMigrationSource, withPlan } from "../restorer/restore.js";
import type { RunControl } from "../restorer/run-plan.js";
import { type OpenArchive, withArchive } from "../store/open-archive.js";
import { awaitQuiet } from "./busy.js";
import type { Migration } from "./migration.js";
import type { SourceHolds } from "./source-holds.js";

/** Each round holds what appeared during the one before; a source that never settles is not worth more. */
const MAX_BACKUPS = 5;

interface Transfer extends Migration {
  holds: SourceHolds;
  signal: AbortSignal;
  journal: Journal;
}

/** Holds the source, backs it up until a backup shows it held and quiet, and restores that. Closes the preview. */
export async function transfer(job: Transfer, preview: Archive): Promise<RestoreReport> {
  const { options, source, signal, journal } = job;
  journal.phase("holding the source");
  let unsettled = await settle(job, preview);
  preview.objects.close();
  for (let round = 1; round <= MAX_BACKUPS; round++) {
    const { location, summary } = await writeBackup({ ...job, cluster: source.withSignal(signal) }, journal);
    if (summary.result === "incomplete")
      throw new KubestowError("backup-incomplete", `the backup ${location} is incomplete; its warnings say why`);
    const opening = { archive: location, identityFiles: options.identityFiles, signal };
    const report = await withArchive(opening, journal, async (archive) => {
      unsettled = await settle(job, archive);
      return unsettled.length === 0 ? deliver(job, archive) : undefined;
    });
    if (report) return report;
    journal.note(`the backup shows ${formatList(unsettled)} not yet at rest`);
  }
  throw new KubestowError("source-busy", `the source does not come to rest: ${formatList(unsettled)}`, {
    hint: "stop what creates these objects, or undoes their holds",
  });
}

/** Returns the IDs of the objects that were not held, or not quiet, when the archive was made. */
async function settle(job: Transfer, archive: Archive): Promise<string[]> {
  const { holds, source, rules, signal } = job;
  const loose = await holds.cover(archive, signal);
  return [...loose, ...(await awaitQuiet(source.withSignal(signal), archive, rules.busy, job.journal))];
}

function deliver(job: Transfer, archive: OpenArchive): Promise<RestoreReport> {
  const { options, facts, settings, holds, signal, journal } = job;
  const target = job.target.withSignal(signal);
  const control: RunControl = {
    keepHeld: options.keepHeld ?? false,
    signal,
    handOver: () => holds.handOver(signal),
    async check(steps, shop) {
      if (steps.some((step) => shop.ledger.hasFailed(step)) || journal.result === "incomplete")
        return "the migration stopped before it released anything more";
      const results = steps.flatMap((step) => shop.ledger.resultOf(step) ?? []);
      const faults = await checkArrival(shop.cluster, shop, results, { withStatus: false }, journal);
      return faults > 0 ? "the target does not match the source" : undefined;
    },
  };
  return withPlan(target, archive, settings, journal, (planned) => {
    refuseMigrationSource(planned, facts.uid);
    return applyPlan(target, archive, planned, options, control, journal);
  });
}
