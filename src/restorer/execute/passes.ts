import type { JsonMap } from "../../json/json.js";
import { groupBy, upsert } from "../../model/collections.js";
import { Failure } from "../../model/failure.js";
import { CRDS } from "../../model/id.js";
import { startsPods } from "../plan/stages.js";
import { type Step, writes } from "../plan/step.js";
import { awaitEstablished } from "./definitions.js";
import { HangingWebhooks } from "./hanging-webhooks.js";
import { ObjectWriter, type Workshop } from "./object-writer.js";
import { runInOrder } from "./scheduler.js";
import { settleBlocked, settleIfTolerated, settleUnwritten, settleWritten } from "./settle.js";

/** The pauses before further passes that have nothing but time on their side. */
const PATIENCE_MS = [250, 750, 2000, 4000, 8000];
/** An aggregated server whose pods this restore starts may first have to pull its image. */
const PATIENCE_WITH_SERVERS_MS = [...PATIENCE_MS, ...Array<number>(15).fill(5000)];
/** Any refusal gets this many of them: admission judges by caches, which lag behind what was just written. */
const PAUSES_FOR_ANY_FAILURE = 2;

/** Writes a batch of steps, phase by phase, and retries the leftovers until a pass gets no further. */
export class Passes {
  /** The steps that are begun and not settled. */
  readonly #writers = new Map<Step, ObjectWriter>();
  /** Those of them whose last attempt failed. */
  readonly #failures = new Map<Step, Failure>();
  readonly #hanging = new HangingWebhooks(({ message }) => this.shop.journal.note(`this is slow, since ${message}`));
  #madeProgress = false;

  constructor(
    private readonly shop: Workshop,
    private readonly holdFor: (step: Step) => JsonMap | undefined,
  ) {}

  /** Afterwards every step is settled, except those that wait to link to a step outside the batch. */
  async run(steps: readonly Step[]): Promise<void> {
    for (const step of steps) if (!writes(step)) settleUnwritten(step, this.shop);
    const batch = [...this.#writers.keys(), ...steps];
    const pending = () => batch.filter((step) => !this.shop.ledger.resultOf(step));
    let pauses = 0;
    while (pending().length > 0) {
      if (await this.#pass(pending())) continue;
      const pause = this.#nextPause(pauses);
      if (pause) {
        pauses++;
        await this.shop.cluster.pause(pause);
      } else if (!this.#giveUp(pending())) return;
    }
  }

  /** `undefined` once waiting is of no use. */
  #nextPause(pauses: number): number | undefined {
    const failures = [...this.#failures.values()];
    const mayPass = failures.some(({ isPassing }) => isPassing || pauses < PAUSES_FOR_ANY_FAILURE);
    if (!mayPass || this.#hanging.wereMet) return undefined;
    const awaitsServer =
      failures.some(({ lacksServer }) => lacksServer) && [...this.shop.plan.steps.values()].some(startsPods);
    return (awaitsServer ? PATIENCE_WITH_SERVERS_MS : PATIENCE_MS)[pauses];
  }

  /** Returns whether it got any further. */
  async #pass(pending: readonly Step[]): Promise<boolean> {
    this.#madeProgress = false;
    this.#hanging.beginPass();
    for (const [, steps] of [...groupBy(pending, ({ phase }) => phase)].sort(([a], [b]) => a - b)) {
      await this.#runPhase(steps);
    }
    return this.#madeProgress;
  }

  /** Fallbacks come once the others have taken what they can keep, and before the next phase's limits. */
  async #runPhase(steps: readonly Step[]): Promise<void> {
    const { cluster, items, ledger } = this.shop;
    await runInOrder(steps, cluster.concurrency, {
      after: (step) => step.after.map(({ on }) => on),
      bytes: ({ item }) => items.bodies.sizeOf(item.body),
      run: (step, idle) => this.#attempt(step, idle),
    });
    const hasFallback = (step: Step) => this.#failures.get(step)?.hasFallback && !this.#mustWait(step);
    if (!steps.some(hasFallback)) return;
    const isUntried = (step: Step) => !this.#writers.has(step) && !ledger.resultOf(step);
    await this.#runPhase(steps.filter((step) => hasFallback(step) || isUntried(step)));
  }

  async #attempt(step: Step, idle: () => void): Promise<void> {
    if (this.#mustWait(step)) return;
    const writer = upsert(this.#writers, step, () => new ObjectWriter(step, this.holdFor(step), this.shop));
    try {
      await this.#hanging.unlessHopeless(step, () => writer.advance());
      if (step.item.resource === CRDS && writer.outcome !== "skipped") {
        idle();
        await awaitEstablished(this.shop.cluster, step.item);
      }
      this.#failures.delete(step);
      this.#madeProgress = true;
      if (writer.waitingFor.length > 0) return;
      settleWritten(writer, this.shop);
      this.#close(step);
    } catch (failure) {
      if (!(failure instanceof Failure)) throw failure;
      this.#failures.set(step, failure);
      if (!settleIfTolerated(step, failure, this.shop)) return;
      this.#madeProgress = true;
      this.#close(step);
    }
  }

  #mustWait(step: Step): boolean {
    const { ledger } = this.shop;
    const writer = this.#writers.get(step);
    if (!writer?.isWritten) return this.#blockerOf(step) !== undefined;
    if (this.#failures.has(step)) return false;
    return writer.waitingFor.some(({ target = "" }) => ledger.isComing(target) && ledger.uidOf(target) === undefined);
  }

  /** A step that this one cannot do without, and that is not in the target. */
  #blockerOf(step: Step): Step | undefined {
    const { ledger } = this.shop;
    const isMissing = (on: Step) => {
      if (ledger.resultOf(on)) return ledger.hasFailed(on);
      return !this.#writers.get(on)?.isWritten || (this.#failures.has(on) && on.item.resource === CRDS);
    };
    return step.after.find(({ on, blocks }) => blocks && isMissing(on))?.on;
  }

  /** Settles the failed steps and those that they block. Returns whether there were any. */
  #giveUp(pending: readonly Step[]): boolean {
    const { ledger } = this.shop;
    let gaveUp = false;
    for (const step of pending) {
      const [failure, writer] = [this.#failures.get(step), this.#writers.get(step)];
      const blocker = writer?.isWritten ? undefined : this.#blockerOf(step);
      if (failure) ledger.settle(step, "failed", failure.message, writer?.isWritten ? writer.changes.all : []);
      else if (blocker) settleBlocked(step, blocker, this.shop);
      else continue;
      this.#close(step);
      gaveUp = true;
    }
    return gaveUp;
  }

  #close(step: Step): void {
    this.#writers.delete(step);
    this.#failures.delete(step);
  }
}
