import { KubestowError, UsageError } from "../model/errors.js";
import type { Journal, PlanReport } from "../model/events.js";
import { count, formatList } from "../model/words.js";
import type { UndoChain } from "../undo/chain.js";
import type { UndoOptions } from "../undo/destination.js";
import type { Consent } from "./execute/context.js";
import { showPlan } from "./plan/forecast.js";
import type { Plan } from "./plan/step.js";

/** For runs that may change or delete objects which exist. */
export interface ConsentOptions extends UndoOptions {
  /** Asked where there is no `yes`. With neither, such a run fails before it writes. */
  confirm?: ((plan: PlanReport) => Promise<boolean>) | undefined;
}

/** Shows a plan that would change, hold or delete what exists, and fails unless the user agrees or has `agreed` before. */
export async function obtainConsent(
  plan: Plan,
  undo: UndoChain,
  options: ConsentOptions,
  journal: Journal,
  agreed: ReadonlySet<string> = new Set(),
): Promise<Consent> {
  const coversAll = options.yes === true;
  const isNew = (id: string) => !agreed.has(id);
  const updates = [...plan.steps.values()].filter(
    ({ action, stage }) => action === "update" && stage <= plan.lastStage,
  );
  const changed = updates.map(({ item }) => item.id).filter(isNew);
  const deleted = (plan.pruning?.deletions ?? []).map(({ id }) => id);
  const pauses = plan.pauses.filter((id) => isNew(id) && plan.steps.get(id)?.action !== "update");
  // What this restore has created is its own to hold.
  const own = pauses.length > 0 && !coversAll ? await undo.created() : new Set();
  const paused = pauses.filter((id) => !own.has(id) || plan.steps.get(id)?.differences);
  const given = [...agreed, ...pauses];
  if (changed.length + deleted.length + paused.length === 0) return { coversAll, ids: new Set(given) };

  if (changed.length + deleted.length > 0) undo.destination.requireOwnKey();
  const shown = showPlan(plan);
  journal.emit({ type: "plan", plan: shown });
  if (coversAll || (await options.confirm?.(shown)))
    return { coversAll, ids: new Set([...given, ...changed, ...plan.controllers, ...plan.schedule.heldUntil.keys()]) };
  if (options.confirm) throw new KubestowError("declined", "stopped, with nothing written");
  const acts = [
    changed.length > 0 && `change ${count(changed.length, "existing object")}`,
    paused.length > 0 && `stop or pause ${formatList(paused)} for a while`,
    deleted.length > 0 && `delete ${count(deleted.length, "object")}`,
  ];
  const skip = changed.length > 0 ? ", or --existing skip to leave existing objects alone" : "";
  throw new UsageError(
    "confirmation-needed",
    `this would ${acts.filter(Boolean).join(" and ")}, and there is nobody to ask`,
    {
      hint: `pass --yes to go ahead, or --dry-run to see the plan${skip}`,
    },
  );
}
