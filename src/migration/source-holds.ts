import pMap from "p-map";
import type { Archive } from "../archive/archive.js";
import { addressOf, impose } from "../holds/apply.js";
import { awaitStopped } from "../holds/controllers.js";
import { hasValuesOf, holdOn, unhold } from "../holds/hold.js";
import type { HoldRecord, RecordedHold } from "../holds/record.js";
import { type Released, releaseHolds } from "../holds/release.js";
import { combinePatches } from "../json/merge-patch.js";
import { type Cluster, hasStatus, ignoring } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { parseObject } from "../model/object.js";
import { formatList } from "../model/words.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import { type Demand, findDemands } from "./source-demands.js";

/** The holds that one migration has on its source. The caller holds the source's lock. */
export class SourceHolds {
  readonly #ids = new Set<string>();
  #mayBeLive = false;
  #isHandedOver = false;

  /**
   * An interruption must not abort the requests of `cluster`: one that was cut off could still arrive, and hold the
   * source after it has been released. `target` is the UID of the target's `kube-system`.
   */
  constructor(
    private readonly cluster: Cluster,
    private readonly record: HoldRecord,
    private readonly rules: RestoreRules,
    private readonly target: string,
  ) {}

  get holds(): RecordedHold[] {
    return [...this.#ids].flatMap((id) => this.record.holds.get(id) ?? []);
  }

  /** Holds what the archive has, and the controllers of that. Returns the IDs of those that were not held in it. */
  async cover(archive: Archive, signal: AbortSignal): Promise<string[]> {
    const reader = this.cluster.withSignal(signal);
    const parallel = { concurrency: reader.concurrency };
    const { demands, controllers } = await findDemands(reader, archive, this.rules);
    const open = demands.filter(({ id, isMet }) => !isMet || !this.#ids.has(id));
    const entries = (await pMap(open, (demand) => this.#entryFor(reader, demand), parallel)).flat();
    if (entries.length === 0) return [];

    for (const { hold } of entries) {
      this.record.holds.set(hold.id, hold);
      this.#ids.add(hold.id);
      this.#mayBeLive ||= hold.state === "migrated";
    }
    await this.record.save(this.cluster);
    const loose = entries.filter(({ isInForce }) => !isInForce).map(({ hold }) => hold);
    // Every request must have ended before a failure releases the source.
    const failures = await pMap(loose, (hold) => this.#impose(hold, signal).catch((error: unknown) => error), parallel);
    if (failures.some(Boolean)) throw failures.find(Boolean);

    const [running] = await awaitStopped(reader, controllers);
    if (running)
      throw new KubestowError("hold-failed", `in the source, ${running.message}`, { hint: "see why they do not end" });
    return entries.map(({ hold }) => hold.id);
  }

  /** From here on the target may be live, and only a person may release the source. */
  async handOver(signal: AbortSignal): Promise<void> {
    if (this.#isHandedOver) return;
    await this.#checkInForce(this.cluster.withSignal(signal));
    for (const hold of this.holds) hold.state = "migrated";
    await this.record.save(this.cluster);
    signal.throwIfAborted();
    this.#mayBeLive = this.#isHandedOver = true;
  }

  /** Releases the source, unless any of it has been handed over, by this run or an earlier one. */
  async abandon(): Promise<Released[] | undefined> {
    if (this.#mayBeLive) return undefined;
    await this.record.checkUntouched(this.cluster);
    return releaseHolds(this.cluster, this.record, this.holds);
  }

  async #entryFor(reader: Cluster, demand: Demand): Promise<{ hold: RecordedHold; isInForce: boolean }[]> {
    const earlier = this.record.holds.get(demand.id);
    if (earlier) refuseForeignHold(earlier, this.target);
    const raw = await reader.get(addressOf(demand));
    if (!raw) return [];
    const truth = parseObject(raw.bytes);
    if (earlier) unhold(truth, earlier);
    const hold = holdOn(demand.id, demand.version, truth, combinePatches(earlier?.held ?? {}, demand.patch));
    const state = earlier?.state ?? "migrating";
    return [{ hold: { ...hold, state, movedTo: this.target }, isInForce: hasValuesOf(raw.view, hold.held) }];
  }

  async #impose(hold: RecordedHold, signal: AbortSignal): Promise<undefined> {
    signal.throwIfAborted();
    const failure = (reason: string, cause?: unknown) =>
      new KubestowError("hold-failed", `cannot hold ${hold.id} in the source: ${reason}`, { cause });
    const held = await impose(this.cluster, hold)
      .catch(ignoring(404))
      .catch((cause: unknown) => Promise.reject(hasStatus(cause) ? failure(cause.message, cause) : cause));
    if (held && !hasValuesOf(held, hold.held)) throw failure("its schema or a webhook drops the held value");
  }

  async #checkInForce(reader: Cluster): Promise<void> {
    const undone = async (hold: RecordedHold) => {
      const live = await reader.get(addressOf(hold));
      return live && !hasValuesOf(live.view, hold.held) ? [hold.id] : [];
    };
    const ids = (await pMap(this.holds, undone, { concurrency: reader.concurrency })).flat();
    if (ids.length === 0) return;
    throw new KubestowError("hold-undone", `something in the source has undone the hold on ${formatList(ids)}`, {
      hint: "suspend the tool that manages it, or use a set that holds that tool too",
    });
  }
}

/** Only the holds of a migration to the same target, or of one that let nothing go, can be taken over. */
export function refuseForeignHold({ id, state, movedTo }: RecordedHold, target: string): void {
  if (movedTo === target || state === "migrating") return;
  const cause = movedTo ? "has been migrated to another cluster" : "is held by a restore";
  throw new KubestowError("source-held", `in the source, ${id} ${cause}`, {
    hint: "`kubestow release --dry-run` on the source says what to do",
  });
}
