import { append, groupBy, upsert } from "../model/collections.js";
import { UsageError } from "../model/errors.js";
import { isKnown, type KnownArchive, newestFirst, type StoredArchive, timeOf } from "./contents.js";
import { seriesOf } from "./receipt.js";

/** How many archives of each series to keep. One that any rule keeps stays. Days, weeks and months are in UTC. */
export interface RetentionOptions {
  /** The newest N. */
  keepLast?: number | undefined;
  /** The newest of each of the last N days that have one. */
  keepDaily?: number | undefined;
  /** The same for weeks, which start on Monday. */
  keepWeekly?: number | undefined;
  /** The same for months. */
  keepMonthly?: number | undefined;
}

export interface Decision {
  archive: StoredArchive;
  keep: boolean;
  reason: string;
}

const DAY_MS = 86_400_000;
/** Clocks differ. An archive from further ahead than this would crowd out true ones until its day came. */
const CLOCK_SLACK_MS = 3_600_000;

const day = (time: number) => new Date(time).toISOString().slice(0, 10);
const monday = (time: number) => day(time - ((new Date(time).getUTCDay() + 6) % 7) * DAY_MS);

/** Each rule names the slot that an archive would fill. The newest archive in a slot gets it. */
const SLOTS: Record<keyof RetentionOptions, (time: number, index: number) => string> = {
  keepLast: (_, index) => `last ${index + 1}`,
  keepDaily: (time) => `daily ${day(time)}`,
  keepWeekly: (time) => `weekly ${monday(time)}`,
  keepMonthly: (time) => `monthly ${day(time).slice(0, 7)}`,
};
const RULES = Object.keys(SLOTS) as (keyof RetentionOptions)[];

/** The checked rules, or `undefined` if none is given. */
export function policyOf(options: RetentionOptions): RetentionOptions | undefined {
  const given = RULES.filter((rule) => options[rule] !== undefined);
  if (given.length === 0) return undefined;
  for (const rule of given) {
    if (!Number.isInteger(options[rule]) || Number(options[rule]) < 0)
      throw new UsageError("usage", `${rule} must be a whole number, at least 0`);
  }
  if (given.every((rule) => options[rule] === 0)) {
    const hint = "raise one of the numbers, or give no --keep-* flag to keep everything";
    throw new UsageError("usage", "this retention policy keeps nothing", { hint });
  }
  return Object.fromEntries(given.map((rule) => [rule, options[rule]]));
}

export function isFromFuture(archive: StoredArchive, now: number): boolean {
  return timeOf(archive) > now + CLOCK_SLACK_MS;
}

/** Says of each archive whether it stays, and why. `justWritten` names one that stays whatever other receipts claim. */
export function decideRetention(
  archives: readonly StoredArchive[],
  policy: RetentionOptions,
  { now, justWritten }: { now: number; justWritten?: string | undefined },
): Decision[] {
  const counted = archives.filter(isKnown).filter((archive) => !exemption(archive, now));
  const series = groupBy(counted.sort(newestFirst), ({ receipt }) => seriesOf(receipt));
  const reasons = new Map([...series.values()].flatMap((one) => [...reasonsToKeep(one, policy)]));
  return archives.map((archive) => {
    const lastResort = archive.name === justWritten ? "just written" : undefined;
    const reason = exemption(archive, now) ?? reasons.get(archive.name)?.join(", ") ?? lastResort;
    return { archive, keep: reason !== undefined, reason: reason ?? "no rule keeps it" };
  });
}

/** Why an archive is neither counted nor removed. */
function exemption(archive: StoredArchive, now: number): string | undefined {
  if (!isKnown(archive)) return archive.problem;
  if (archive.receipt.purpose === "undo") return "it is an undo archive";
  return isFromFuture(archive, now) ? "it is dated in the future" : undefined;
}

/** An incomplete archive may be all there is of its day, so it can be kept, but never in place of a complete one. */
function reasonsToKeep(series: readonly KnownArchive[], policy: RetentionOptions): Map<string, string[]> {
  const complete = series.filter(({ receipt }) => receipt.result === "complete");
  const reasons = new Map(complete.slice(0, 1).map(({ name }) => [name, ["newest complete"]]));
  for (const rule of RULES) {
    const incomplete = fillSlots(series, rule, policy).filter(([, { receipt }]) => receipt.result !== "complete");
    for (const [slot, { name }] of [...fillSlots(complete, rule, policy), ...incomplete]) append(reasons, name, slot);
  }
  return reasons;
}

function fillSlots(series: readonly KnownArchive[], rule: keyof RetentionOptions, policy: RetentionOptions) {
  const slots = new Map<string, KnownArchive>();
  for (const [index, archive] of series.entries()) upsert(slots, SLOTS[rule](timeOf(archive), index), () => archive);
  return [...slots].slice(0, policy[rule] ?? 0);
}
