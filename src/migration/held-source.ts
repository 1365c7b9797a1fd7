import { outwaitLock, withLock } from "../holds/locking.js";
import { HoldRecord } from "../holds/record.js";
import { messageOf } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import type { Report } from "../model/report.js";
import { count, formatList } from "../model/words.js";
import type { Migration } from "./migration.js";
import { SourceHolds } from "./source-holds.js";

/** Locks the source for `work` to hold, and releases it again if that ends short while nothing in the target is live. */
export async function withHeldSource<R extends Report>(
  { options, source, target, rules, settings, targetUid }: Migration,
  journal: Journal,
  work: (holds: SourceHolds, signal: AbortSignal) => Promise<R>,
): Promise<R & { heldInSource: string[] }> {
  const locking = { namespace: settings.stateNamespace, signal: options.signal };
  // Side by side: a run that was killed has left a lock in each.
  await Promise.all([source, target].map((cluster) => outwaitLock(cluster, locking, journal)));
  return withLock(source, locking, journal, async (locked, signal, lost) => {
    const record = await HoldRecord.load(locked, locking.namespace);
    const holds = new SourceHolds(source.withSignal(lost), record, rules, targetUid);
    let report: R | undefined;
    try {
      const ended = await work(holds, signal);
      if (ended.result === "complete") await holds.handOver(signal);
      report = ended;
    } finally {
      if (report?.result !== "complete") await giveUp(holds, journal);
    }
    return { ...report, heldInSource: holds.holds.map(({ id }) => id) };
  });
}

async function giveUp(holds: SourceHolds, journal: Journal): Promise<void> {
  if (holds.holds.length === 0) return;
  const stays = (reason: string) => journal.warn("source-held", `the source stays held: ${reason}`);
  const byHand = "run this again, or see `kubestow release --dry-run` on the source";
  try {
    const released = await holds.abandon();
    if (!released) return stays("part of the target may be live; mend the cause and run this again");
    const stuck = released.filter(({ outcome }) => outcome === "failed");
    if (stuck[0])
      return stays(`${formatList(stuck.map(({ id }) => id))} cannot be released: ${stuck[0].reason}; ${byHand}`);
    journal.warn(
      "source-released",
      `the migration stopped, so the source is released (${count(released.length, "hold")})`,
    );
  } catch (error) {
    stays(`${messageOf(error)}; ${byHand}`);
  }
}
