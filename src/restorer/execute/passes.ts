import { setTimeout as sleep } from "node:timers/promises";
import { groupBy } from "../../model/collections.js";
import { CRDS } from "../../model/id.js";
import type { JsonMap } from "../../model/json.js";
import { globMatcher } from "../../resourceset/glob.js";
import { rulesFor } from "../../resourceset/selector.js";
import { type Step, writes } from "../plan/step.js";
import { awaitEstablished } from "./definitions.js";
import { Failure } from "./failure.js";
import { ObjectWriter, type Workshop } from "./object-writer.js";
import { runInOrder } from "./scheduler.js";

/** The pauses before further passes that have nothing but time on their side. */
const PATIENCE_MS = [250, 750, 2000, 4000, 8000];
/** A webhook that hangs costs its whole timeout on every object, so a pass stops asking after this many. */
const MAX_SLOW_FAILURES = 4;
const SLOW_MS = 2000;

/** Writes a batch of steps, phase by phase, and retries the leftovers until a pass gets no further. */
export class Passes {
  readonly #open = new Map<Step, ObjectWriter>();
  readonly #failures = new Map<Step, Failure>();
  #slow = new Map<string, { count: number; failure: Failure }>();
  #madeProgress = false;

  constructor(
    private readonly shop: Workshop,
    private readonly holdFor: (step: Step) => JsonMap | undefined,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** Afterwards every step is settled, except those that wait to link to a step outside the batch. */
  async run(steps: readonly Step[]): Promise<void> {
    for (const step of steps.filter((one) => !writes(one))) {
      const outcome = step.action === "fail" ? "failed" : step.action === "skip" ? "skipped" : "unchanged";
      this.shop.ledger.settle(step, outcome, step.reason, outcome === "unchanged" ? step.item.changes : []);
    }
    let pending = [...this.#open.keys(), ...steps.filter(writes)];
    const pauses = [...PATIENCE_MS];
    while (pending.length > 0) {
      await this.#pass(pending);
      pending = pending.filter((step) => !this.shop.ledger.resultOf(step));
      if (this.#madeProgress) continue;
      const pause =
        [...this.#failures.values()].some(({ isPassing }) => isPassing) && this.#slow.size === 0 && pauses.shift();
      if (pause) await sleep(pause, undefined, { signal: this.signal });
      else if (!this.#giveUp(pending)) return;
      pending = pending.filter((step) => !this.shop.ledger.resultOf(step));
    }
  }

  async #pass(pending: readonly Step[]): Promise<void> {
    this.#madeProgress = false;
    this.#slow = new Map();
    const { cluster, items } = this.shop;
    for (const [, steps] of [...groupBy(pending, ({ phase }) => phase)].sort(([a], [b]) => a - b)) {
      await runInOrder(steps, cluster.concurrency, {
        after: (step) => step.after.map(({ on }) => on),
        bytes: ({ item }) => items.bodies.sizeOf(item.body),
        run: (step, idle) => this.#attempt(step, idle),
      });
    }
  }

  async #attempt(step: Step, idle: () => void): Promise<void> {
    const { ledger } = this.shop;
    const known = this.#open.get(step);
    if (known?.isWritten ? !this.#failures.has(step) && this.#isWaiting(known) : this.#blockerOf(step)) return;
    const writer = known ?? new ObjectWriter(step, this.holdFor(step), this.shop);
    this.#open.set(step, writer);
    const place = `${step.item.resource}/${step.item.namespace}`;
    const slow = this.#slow.get(place);
    const startedAt = performance.now();
    try {
      if (slow && slow.count >= MAX_SLOW_FAILURES) throw slow.failure;
      await writer.advance();
      if (step.item.resource === CRDS && writer.outcome !== "skipped") {
        idle();
        await awaitEstablished(this.shop.cluster, step.item, this.signal);
      }
      this.#failures.delete(step);
      this.#madeProgress = true;
      if (writer.waitingFor.length > 0) return;
      this.#open.delete(step);
      this.#settleWritten(writer);
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      this.#failures.set(step, failure);
      this.#madeProgress ||= failure.hasFallback;
      if (failure.webhook && performance.now() - startedAt > SLOW_MS)
        this.#slow.set(place, { count: (this.#slow.get(place)?.count ?? 0) + 1, failure });
      if (!ledger.resultOf(step) && this.#tolerate(step, failure)) this.#madeProgress = true;
    }
  }

  #isWaiting({ waitingFor }: ObjectWriter): boolean {
    const { ledger } = this.shop;
    return waitingFor.some(({ target = "" }) => ledger.isComing(target) && ledger.uidOf(target) === undefined);
  }

  /** A step that this one cannot do without, and that is not in the target. */
  #blockerOf(step: Step): Step | undefined {
    const { ledger } = this.shop;
    const isMissing = (on: Step) => {
      if (ledger.resultOf(on)) return ledger.hasFailed(on);
      return !this.#open.get(on)?.isWritten || (this.#failures.has(on) && on.item.resource === CRDS);
    };
    return step.after.find(({ on, blocks }) => blocks && isMissing(on))?.on;
  }

  #settleWritten({ step, outcome, reason, changes }: ObjectWriter): void {
    const { ledger, plan } = this.shop;
    const owners = step.item.uidLinks.flatMap(
      ({ target = "", ownerKind }) => (ownerKind && plan.steps.get(target)) || [],
    );
    const lost = owners.find((owner) => ledger.hasFailed(owner) && ledger.uidOf(owner.item.id) === undefined);
    if (lost)
      ledger.settle(
        step,
        "blocked",
        `it is restored, but not linked to its owner ${lost.item.id}, which failed`,
        changes,
      );
    else ledger.settle(step, outcome, reason, changes);
  }

  #tolerate(step: Step, { webhook, message }: Failure): boolean {
    const { rules, items, ledger, journal } = this.shop;
    const { item } = step;
    const matching = webhook?.denied ? rulesFor(rules.tolerateDenials, item.type, items.read(item)) : [];
    if (!matching.some((rule) => globMatcher([rule.webhook])(webhook?.name ?? ""))) return false;
    journal.warn("denial-tolerated", `${item.id} is not restored: ${message}`, item.id);
    ledger.settle(step, "skipped", message);
    this.#open.delete(step);
    this.#failures.delete(step);
    return true;
  }

  /** Settles the failed steps and those that they block. Returns whether there were any. */
  #giveUp(pending: readonly Step[]): boolean {
    const { ledger } = this.shop;
    let gaveUp = false;
    for (const step of pending) {
      const failure = this.#failures.get(step);
      const blocker = this.#open.get(step)?.isWritten ? undefined : this.#blockerOf(step);
      if (failure) ledger.settle(step, "failed", failure.message);
      else if (blocker)
        ledger.settle(
          step,
          "blocked",
          `it needs ${blocker.item.id}, which ${ledger.resultOf(blocker)?.outcome === "blocked" ? "is blocked" : "failed"}`,
        );
      else continue;
      this.#open.delete(step);
      this.#failures.delete(step);
      gaveUp = true;
    }
    return gaveUp;
  }
}
