import { contentDigest } from "../archive/undo-chain.js";
import { stringifyJson } from "../json/json.js";
import { combineRules } from "../resourceset/restore-rules.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import type { ResolvedSet } from "../resourceset/schema.js";
import type { Created, UndoContent } from "../undo/chain.js";
import type { ExecutionContext } from "./execute/context.js";
import { earlierValue } from "./execute/overwrites.js";
import { type PlanInput, sidesOf } from "./plan/decide.js";
import type { Plan, Step } from "./plan/step.js";

/** The set of an undo. It has no patches, skips or stages: the objects go back as they were. */
export function undoSet(restored: ResolvedSet, rules: RestoreRules, isMigration: boolean): ResolvedSet {
  const { preserve, neverPrune, holds, controllers, generations, records, sensitive } = rules;
  const why = "Its finalizer could destroy what the original in the source of the migration stands for";
  const copies = isMigration ? [{ fields: "metadata.finalizers?", why }] : [];
  const sorts = rules.sorts.filter(({ sort }) => sort === "handle");
  const restore = combineRules([
    { preserve, neverPrune, sorts, holds, controllers, generations, records, sensitive },
    { neverPrune: copies },
  ]);
  return { ...restored, include: [], dependents: [], exclude: [], restore };
}

/** What the undo must have before the first write, or `undefined` if that is nothing. Pruning saves its own. */
export function earlierState(plan: Plan, input: PlanInput, followsKill: boolean): UndoContent | undefined {
  const steps = [...plan.steps.values()].filter(({ stage }) => stage <= plan.lastStage);
  const values = steps.flatMap(({ item, live, action, fillsPlaceholder }) => {
    if (!live || (action !== "update" && !fillsPlaceholder)) return [];
    const sides = () => sidesOf(live, item, input);
    const bytes = () =>
      input.holds.has(item.id) ? Buffer.from(stringifyJson(sides().live)) : input.live.bodies.get(live.body);
    return earlierValue(item, sides(), input.items, bytes);
  });
  const absent = steps.filter(({ action }) => action === "create").map(({ item }) => item.id);
  // A killed run may have meant to create these, and somebody else has.
  const others = steps.filter(
    ({ action, differences }) => followsKill && differences && ["skip", "fail"].includes(action),
  );
  const held = plan.pauses.filter(({ isChange }) => isChange).map(({ id }) => id);
  const content = { values, absent, held, untouched: others.map(({ item }) => item.id) };
  return Object.values(content).some(({ length }) => length > 0) ? content : undefined;
}

/** `withContents` is for a migration that goes on: it updates its own copies, and their values are nobody else's. */
export function whatWasCreated(
  { plan, items, ledger }: Pick<ExecutionContext, "plan" | "items" | "ledger">,
  withContents: boolean,
): Created {
  const missing = [...plan.steps.values()].filter(
    (step) => step.action === "create" && step.stage <= plan.lastStage && !ledger.hasArrived(step),
  );
  const uidOf = ({ item }: Step) => ledger.uidOf(item.id) ?? "";
  const isUpdated = (step: Step) => step.action === "update" && ledger.hasArrived(step);
  const written = withContents ? [...ledger.created, ...[...plan.steps.values()].filter(isUpdated)] : [];
  return {
    created: ledger.created.map(uidOf),
    contents: written.map((step) => contentDigest(items.read(step.item), uidOf(step))),
    unconfirmed: missing.map(({ item }) => item.id),
  };
}
