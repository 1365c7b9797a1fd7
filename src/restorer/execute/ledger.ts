import type { LiveObjects } from "../../collector/live-objects.js";
import { formatPath, type Path } from "../../json/path.js";
import type { Change, Journal, ObjectResult } from "../../model/events.js";
import { type Answer, isFailure, outcomeOf } from "../plan/outcome.js";
import { type Plan, type Step, writes } from "../plan/step.js";
import type { UidLink } from "../prepare/item.js";

/** What has become of each object so far. */
export class Ledger {
  /** The steps whose object this run has made, whatever became of them afterwards. */
  readonly created: Step[] = [];
  readonly #results: (ObjectResult | undefined)[];
  /** Of the objects whose body this run has written, or found in place. */
  readonly #uids: (string | undefined)[];
  #settled = 0;

  /** `earlier` has what a migration's earlier rounds have created or updated. */
  constructor(
    private readonly plan: Plan,
    private readonly live: LiveObjects,
    private readonly journal: Journal,
    private readonly earlier: ReadonlyMap<string, ObjectResult> = new Map(),
  ) {
    this.#results = Array(plan.steps.size);
    this.#uids = Array(plan.steps.size);
  }

  /** In the plan's order. */
  get results(): ObjectResult[] {
    return this.plan.stages.flatMap(({ steps }) =>
      steps.flatMap((step) => (step.item.isStandIn ? [] : (this.resultOf(step) ?? []))),
    );
  }

  get hasFailures(): boolean {
    return this.#results.some(isFailure);
  }

  resultOf(step: Step): ObjectResult | undefined {
    return this.#results[step.index];
  }

  hasFailed(step: Step): boolean {
    return isFailure(this.resultOf(step));
  }

  hasArrived(step: Step): boolean {
    return this.#uids[step.index] !== undefined;
  }

  /** The UID of an object in the target, if it is there by now. */
  uidOf = (id: string): string | undefined => {
    const step = this.plan.steps.get(id);
    const present = step && !step.item.skip ? step.live : this.live.get(id);
    return (step && this.#uids[step.index]) ?? (present?.isDying ? undefined : present?.uid);
  };

  /** Whether a link's target is still to be created or, if it is an owner, to be written. */
  isAwaited = ({ target = "", ownerKind }: UidLink): boolean => {
    const step = this.plan.steps.get(target);
    if (!step || step.action === "skip" || this.resultOf(step) || this.hasArrived(step)) return false;
    return !step.live || (ownerKind !== undefined && writes(step));
  };

  arrived(step: Step, uid = "", isOwn = false): void {
    this.#uids[step.index] = uid;
    if (isOwn) this.created.push(step);
  }

  settle(step: Step, answer: Answer, changes: readonly Change[] = []): void {
    const result = outcomeOf(step, answer);
    const { id, outcome, reason } = result;
    if (answer.type === "refused" && outcome === "skipped")
      this.journal.warn("denial-tolerated", `${id} is not restored: ${reason}`, id);
    if (changes.length > 0) result.changes = [...changes];
    if (!this.resultOf(step)) this.#settled++;
    this.#results[step.index] = (!isFailure(result) && this.earlier.get(id)) || result;
    this.journal.progress(this.#settled);
  }

  /** A field of a settled object has been given its archived value after all. */
  amend(step: Step, field: Path): void {
    const { changes = [], ...result } = this.resultOf(step) as ObjectResult;
    const left = changes.filter(({ path }) => path !== formatPath(field));
    const outcome = result.outcome === "created" ? "created" : "updated";
    this.#results[step.index] = { ...result, outcome, ...(left.length > 0 && { changes: left }) };
  }

  /** Tells the listener, once the outcomes are final. */
  publish(): void {
    for (const step of this.plan.steps.values()) {
      const result = this.resultOf(step);
      if (!result) continue;
      if (!step.item.isStandIn) this.journal.emit({ type: "object", result });
      else if (isFailure(result))
        this.journal.warn("namespace-missing", `cannot create ${result.id}: ${result.reason}`, result.id);
    }
  }
}
