import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import type { Archive } from "../archive/archive.js";
import { type Cluster, hasStatus, ignoring } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import type { JsonMap } from "../model/json.js";
import { combinePatches } from "../model/merge-patch.js";
import { parseObject } from "../model/object.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import { firstMatch } from "../resourceset/selector.js";
import { addressOf, impose } from "./apply.js";
import { awaitStopped, findControllers } from "./controllers.js";
import { holdOn, holdPatchFor, SCALED_DOWN, unhold } from "./hold.js";
import type { HoldRecord, RecordedHold } from "./record.js";
import { type Released, releaseHolds } from "./release.js";

const BUSY_TIMEOUT_MS = 5 * 60_000;

/** The holds that one migration has on its source. The caller holds the source's lock. */
export class SourceHolds {
  readonly #ids = new Set<string>();

  /** `target` is the UID of the target's `kube-system`. */
  constructor(
    private readonly cluster: Cluster,
    private readonly record: HoldRecord,
    private readonly rules: RestoreRules,
    private readonly target: string,
    private readonly journal: Journal,
  ) {}

  get holds(): RecordedHold[] {
    return [...this.#ids].flatMap((id) => this.record.holds.get(id) ?? []);
  }

  /** Holds what the archive has, and the controllers of that. Returns whether any was not held before. */
  async cover(archive: Archive, signal: AbortSignal): Promise<boolean> {
    const { cluster, rules, journal } = this;
    const wanted = new Map<string, { version: string; patch: JsonMap }>();
    const needed = new Set(rules.controllers.filter(({ manages }) => !manages));
    for (const entry of archive.objects.entries.values()) {
      const object = archive.objects.read(entry);
      const patch = holdPatchFor(rules, entry.type, object);
      if (patch) wanted.set(entry.id, { version: entry.version, patch });
      for (const rule of rules.controllers)
        if (rule.manages && firstMatch(rule.manages, entry.type, object)) needed.add(rule);
    }
    const controllers = await findControllers(cluster, await cluster.discover(), [...needed]);
    for (const { id, version } of controllers)
      wanted.set(id, { version, patch: combinePatches(wanted.get(id)?.patch ?? {}, SCALED_DOWN) });

    const fresh = [...wanted].filter(([id]) => !this.#ids.has(id));
    if (fresh.length === 0) return false;
    const options = { concurrency: cluster.concurrency };
    const holds = await pMap(fresh, ([id, { version, patch }]) => this.#holdFor(id, version, patch), options);
    for (const hold of holds.flat()) {
      this.record.holds.set(hold.id, hold);
      this.#ids.add(hold.id);
    }
    await this.record.save(cluster);
    // Every request must have ended before a failure releases the source, or a late one would hold it again.
    const failures = await pMap(holds.flat(), (hold) => this.#impose(hold).catch((error: unknown) => error), options);
    if (failures.some(Boolean)) throw failures.find(Boolean);
    await Promise.all(controllers.map((controller) => awaitStopped(cluster, controller, journal, signal)));
    return true;
  }

  /** Waits for the objects that the `busy` rules match. Returns whether there were any. */
  async awaitQuiet(archive: Archive, signal: AbortSignal): Promise<boolean> {
    const { busy } = this.rules;
    const entries = busy.length > 0 ? [...archive.objects.entries.values()] : [];
    const waiting = entries.filter((entry) => firstMatch(busy, entry.type, archive.objects.read(entry)));
    const deadline = performance.now() + BUSY_TIMEOUT_MS;
    for (const entry of waiting) {
      this.journal.note(`waiting for ${entry.id} to be ready to move`);
      for (let live = await this.cluster.get(entry); live; live = await this.cluster.get(entry)) {
        const rule = firstMatch(busy, entry.type, live.view);
        if (!rule) break;
        if (performance.now() > deadline)
          throw new KubestowError(
            "source-busy",
            `${entry.id} is still not ready to move: ${rule.why ?? "a busy rule matches it"}`,
          );
        await sleep(500, undefined, { signal });
      }
    }
    return waiting.length > 0;
  }

  /** From here on the target may be live, and only a person may release the source. */
  async handOver(): Promise<void> {
    const pending = this.holds.filter(({ state }) => state !== "migrated");
    if (pending.length === 0) return;
    // Marked before it is saved: if the answer is lost, the safe belief is that it was.
    for (const hold of pending) hold.state = "migrated";
    await this.record.save(this.cluster);
  }

  /** Releases the source, unless any of it has been handed over, by this run or an earlier one. */
  async abandon(cluster: Cluster): Promise<Released[] | undefined> {
    return this.holds.some(({ state }) => state === "migrated")
      ? undefined
      : releaseHolds(cluster, this.record, this.holds);
  }

  async #holdFor(id: string, version: string, patch: JsonMap): Promise<RecordedHold[]> {
    const earlier = this.record.holds.get(id);
    if (
      earlier &&
      (earlier.movedTo === undefined || (earlier.state === "migrated" && earlier.movedTo !== this.target))
    ) {
      const cause = earlier.movedTo ? "has been migrated to another cluster" : "is held by a restore";
      throw new KubestowError("source-held", `${id} ${cause}`, {
        hint: "`kubestow release` on the source says what to do",
      });
    }
    const raw = await this.cluster.get(addressOf({ id, version }));
    const truth = raw && parseObject(raw.bytes);
    if (truth && earlier) unhold(truth, earlier);
    return truth
      ? [{ ...holdOn(id, version, truth, patch), state: earlier?.state ?? "migrating", movedTo: this.target }]
      : [];
  }

  async #impose(hold: RecordedHold): Promise<undefined> {
    await impose(this.cluster, hold)
      .catch(ignoring(404))
      .catch((cause: unknown) => {
        throw hasStatus(cause)
          ? new KubestowError("hold-failed", `cannot hold ${hold.id} in the source: ${cause.message}`, { cause })
          : cause;
      });
  }
}
