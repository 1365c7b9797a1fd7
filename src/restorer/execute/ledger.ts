import type { LiveObjects } from "../../collector/live-objects.js";
import type { Change, Journal, ObjectResult, Outcome } from "../../model/events.js";
import type { Plan, Step } from "../plan/step.js";

/** What has become of each object so far. */
export class Ledger {
  readonly #results = new Map<Step, ObjectResult>();
  readonly #uids = new Map<Step, string>();
  readonly #told = new Set<Step>();

  constructor(
    private readonly plan: Plan,
    private readonly live: LiveObjects,
    private readonly journal: Journal,
  ) {}

  /** In the plan's order. */
  get results(): ObjectResult[] {
    return this.plan.stages.flatMap(({ steps }) =>
      steps.flatMap((step) => (step.item.isStandIn ? [] : (this.#results.get(step) ?? []))),
    );
  }

  resultOf(step: Step): ObjectResult | undefined {
    return this.#results.get(step);
  }

  hasFailed(step: Step): boolean {
    const outcome = this.#results.get(step)?.outcome;
    return outcome === "failed" || outcome === "blocked";
  }

  /** The UID of an object in the target, if it is there by now. */
  uidOf = (id: string): string | undefined => {
    const step = this.plan.steps.get(id);
    const present = step && !step.item.skip ? step.live : this.live.get(id);
    return (step && this.#uids.get(step)) ?? (present?.isDying ? undefined : present?.uid);
  };

  /** Whether an object that is not there yet may still come. */
  isComing(id: string | undefined): boolean {
    const step = this.plan.steps.get(id ?? "");
    return step !== undefined && !step.item.skip && step.action !== "skip" && !this.#results.has(step);
  }

  arrived(step: Step, uid: string | undefined): void {
    if (uid) this.#uids.set(step, uid);
  }

  settle(step: Step, outcome: Outcome, reason?: string, changes: readonly Change[] = []): void {
    const result: ObjectResult = { id: step.item.id, outcome };
    if (reason) result.reason = reason;
    if (changes.length > 0) result.changes = [...changes];
    this.#results.set(step, result);
    this.journal.progress(this.#results.size);
  }

  /** Tells the listener of the outcomes that it has not heard yet. */
  publish(): void {
    for (const [step, result] of this.#results) {
      if (this.#told.has(step)) continue;
      this.#told.add(step);
      if (!step.item.isStandIn) this.journal.emit({ type: "object", result });
      else if (this.hasFailed(step))
        this.journal.gap("namespace-missing", `cannot create ${result.id}: ${result.reason}`, result.id);
    }
  }
}
