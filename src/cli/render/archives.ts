import { groupBy } from "../../model/collections.js";
import { age, count, grouped } from "../../model/words.js";
import type { ForgetReport, RetainedArchive } from "../../operations/forget.js";
import type { ListedArchive, ListReport } from "../../operations/list.js";
import { verdict } from "./summary.js";
import { byteSize, type Line, table } from "./terminal.js";

const HEADINGS = ["SET", "CLUSTER", "AGE", "SIZE", "OBJECTS", "RESULT", "ARCHIVE"];

export function listLines({ archives }: ListReport): Line[] {
  return archives.length === 0 ? ["No archives."] : table([HEADINGS, ...rows(archives)]);
}

export function forgetLines(report: ForgetReport): Line[] {
  const { archives, counts, dryRun } = report;
  const words = dryRun ? { kept: "keep", removed: "remove", failed: "failed" } : undefined;
  const cells = rows(archives);
  const body = archives.map(({ outcome, reason }, index) => [
    words?.[outcome] ?? outcome,
    ...(cells[index] ?? []),
    reason,
  ]);
  const summary = dryRun
    ? `Dry run: would keep ${count(counts.kept, "archive")} and remove ${counts.removed}`
    : verdict("Retention", report, retentionTally(archives));
  return [...(body.length > 0 ? table([["ACTION", ...HEADINGS, "REASON"], ...body]) : []), summary];
}

/** `7 archives kept, 1 removed` */
export function retentionTally(archives: readonly RetainedArchive[]): string {
  const total = (outcome: string) => archives.filter((archive) => archive.outcome === outcome).length;
  const failed = total("failed") > 0 ? `, ${total("failed")} could not be removed` : "";
  return `${count(total("kept"), "archive")} kept, ${total("removed")} removed${failed}`;
}

function rows(archives: readonly ListedArchive[]): string[][] {
  const identified = archives.filter(({ clusterUid }) => clusterUid);
  const sharedIds = [...groupBy(identified, ({ clusterId }) => clusterId)]
    .filter(([, group]) => group.some(({ clusterUid }) => clusterUid !== group[0]?.clusterUid))
    .map(([id]) => id);
  return archives.map(({ set = "-", clusterId = "-", clusterUid, scope, time, size, counts, result, ...rest }) => [
    scope ? `${set} (namespaces ${scope})` : set,
    clusterUid && sharedIds.includes(clusterId) ? `${clusterId} (${clusterUid})` : clusterId,
    time ? age(time) : "-",
    byteSize(size),
    counts ? grouped(counts.objects) : "-",
    rest.purpose === "undo" ? `${result} (undo)` : result,
    rest.archive,
  ]);
}
