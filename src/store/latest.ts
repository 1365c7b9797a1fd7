import { groupBy } from "../model/collections.js";
import { KubestowError, UsageError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import type { Store } from "../model/store.js";
import { count, formatList } from "../model/words.js";
import { isKnown, type KnownArchive, type StoredArchive, timeOf } from "./contents.js";
import type { Receipt } from "./receipt.js";
import { isFromFuture } from "./retention.js";

/** The newest complete backup among `archives`, which are newest first. It never guesses which series is meant. */
export function pickLatest(archives: readonly StoredArchive[], store: Store, journal: Journal): KnownArchive {
  const backups = archives.filter(isKnown).filter(({ receipt }) => receipt.purpose === "backup");
  requireOne(backups, "sets", ({ set }) => set, "choose one with --set");
  requireOne(backups, "clusters", ({ clusterId }) => clusterId, "choose one with --cluster-id");
  // After a migration, the restored CronJob goes on under the same id.
  requireOne(backups, "clusters that share an id", ({ clusterUid }) => clusterUid, "pass a UID to --cluster-id");
  const whole = backups.filter(({ receipt }) => receipt.scope === undefined);
  const series = whole.length > 0 ? whole : backups;
  requireOne(series, "choices of namespaces", ({ scope }) => scope, "name one archive; `kubestow list` shows them");

  const latest = series.find(({ receipt }) => receipt.result === "complete");
  if (!latest) throw nothingToPick(archives, store);
  warnOfNewer(latest, archives, journal);
  if (isFromFuture(latest, Date.now()))
    journal.warn("archive-from-future", `${latest.name} is dated in the future: a clock is wrong, or it is forged`);
  return latest;
}

function requireOne(
  backups: readonly KnownArchive[],
  things: string,
  keyOf: (receipt: Receipt) => string | undefined,
  hint: string,
): void {
  const groups = [...groupBy(backups, ({ receipt }) => keyOf(receipt))].filter(([key]) => key !== undefined);
  if (groups.length < 2) return;
  const choices = groups.map(([key, [newest]]) => `${key} (last at ${newest?.receipt.time})`);
  const message = `\`latest\` could mean any of ${groups.length} ${things}: ${formatList(choices, 10)}`;
  throw new UsageError("ambiguous-latest", message, { hint });
}

function nothingToPick(archives: readonly StoredArchive[], store: Store): KubestowError {
  const [newest] = archives.filter(({ receipt }) => receipt?.purpose !== "undo");
  if (!newest) {
    const hint = "check --store, --set, --cluster-id and --before; `kubestow list` shows what is there";
    return new KubestowError("no-archive", `found no matching backup in ${store.locate("")}`, { hint });
  }
  return new KubestowError("no-complete-archive", `no matching backup in ${store.locate("")} is known to be complete`, {
    hint: `to use the newest all the same, name it: ${store.locate(newest.name)}`,
  });
}

function warnOfNewer(latest: KnownArchive, archives: readonly StoredArchive[], journal: Journal): void {
  const newer = archives.filter((one) => timeOf(one) > timeOf(latest) && one.receipt?.purpose !== "undo");
  for (const [code, group] of groupBy(newer, whyPassedOver)) {
    const names = formatList(group.map(({ name }) => name));
    journal.warn(code, `passed over ${count(group.length, "newer archive")} ${PASSED_OVER[code]}: ${names}`);
  }
}

const PASSED_OVER = {
  "newer-unknown": "without a usable receipt",
  "newer-incomplete": "marked incomplete",
  "newer-narrowed": "of only some namespaces",
};

function whyPassedOver({ receipt }: StoredArchive): keyof typeof PASSED_OVER {
  if (!receipt) return "newer-unknown";
  return receipt.result === "incomplete" ? "newer-incomplete" : "newer-narrowed";
}
