import { ignoring } from "../../model/cluster.js";
import { reachable, upsert } from "../../model/collections.js";
import { loadManagers, managersOf } from "../../resourceset/managers.js";
import type { ControllerRule } from "../../resourceset/restore-schema.js";
import { dependentsFinder } from "../plan/dependencies.js";
import { managedSteps } from "../plan/holding.js";
import type { Step } from "../plan/step.js";
import type { Workshop } from "./object-writer.js";

/** `controls` are the rules by which the object is a controller. */
type Judge = (id: string, controls: ReadonlySet<ControllerRule>) => Promise<boolean>;

/** Tells whether a held object may go live, now that the objects of this stage are written. */
export async function wholenessJudge(shop: Workshop, stage: number): Promise<Judge> {
  const { cluster, plan, ledger } = shop;
  const broken = await brokenSteps(shop);
  const judged = new Map<ControllerRule, boolean>();
  const hasLostWard = (rule: ControllerRule) =>
    broken.size > 0 && upsert(judged, rule, () => managedSteps(rule, plan.steps).some((step) => broken.has(step)));
  return async (id, controls) => {
    const step = plan.steps.get(id);
    if (step && step.stage <= stage && !ledger.resultOf(step)) return false;
    if (!step || !broken.has(step)) return ![...controls].some(hasLostWard);
    // One that never arrived has nothing to keep held. A create can succeed and still be reported as failed.
    if (ledger.uidOf(id) !== undefined) return false;
    return (await cluster.get(step.item).then((raw) => raw === undefined, ignoring())) ?? false;
  };
}

/** The failed steps, and those that own, refer to or manage one that is broken. */
async function brokenSteps({ plan, ledger, items }: Workshop): Promise<Set<Step>> {
  const failed = [...plan.steps.values()].filter((step) => ledger.hasFailed(step));
  if (failed.length === 0) return new Set();
  const [dependents, { managers }] = [dependentsFinder(plan.steps), await loadManagers()];
  const managing = ({ item }: Step) =>
    managersOf(items.read(item), managers).flatMap(({ id }) => plan.steps.get(id) ?? []);
  return reachable(failed, (step) => [...dependents(step), ...managing(step)]);
}
