// A run that began before an upgrade may have left holds which the newest version of its set would not place.
import type { Archive } from "../archive/archive.js";
import { controllerSelector, holdPatchFor, stopsController } from "../holds/hold.js";
import { runsOf } from "../holds/runs.js";
import type { Journal } from "../model/events.js";
import { formatList } from "../model/words.js";
import { candidateOf } from "../resourceset/filter.js";
import { combineRules } from "../resourceset/restore-rules.js";
import type { ControllerRule } from "../resourceset/restore-schema.js";
import type { ResolvedSet } from "../resourceset/schema.js";
import { matcherOf } from "../resourceset/selector.js";
import type { Target } from "./adapt/target.js";
import type { PlanInput } from "./plan/decide.js";
import type { Plan } from "./plan/step.js";
import type { RestoreSettings } from "./settings.js";

interface Planned {
  steps: Plan["steps"];
  input: PlanInput;
  target: Target;
  earlierSets: readonly ResolvedSet[];
}

/** The IDs of the holds that only an earlier version's rules explain. No rule of this run would end them. */
export function supersededHolds(
  { superseded }: Archive,
  { migration, sourceLivesOn }: RestoreSettings,
  { steps, input, target, earlierSets }: Planned,
): string[] {
  const sets = [...(superseded ? [superseded.set] : []), ...earlierSets];
  const earlier = combineRules(sets.map(({ restore }) => restore));
  const names = (rules: readonly ControllerRule[], id: string) => {
    const workload = candidateOf(id, target.discovery.types);
    return rules.some((rule) => matcherOf(controllerSelector(rule)).matchesId(workload.type, workload) !== false);
  };
  // Such a run has no rules for controllers at all.
  const isAside = sourceLivesOn || input.destination.isCopy;
  // What another migration has taken from here is not this run's to release.
  const own = [...input.holds.values()].filter(({ movedTo }) => movedTo === undefined || movedTo === migration?.from);
  return own.flatMap((hold) => {
    const { id } = hold;
    if (stopsController(hold))
      return !isAside && names(earlier.controllers, id) && !names(input.rules.controllers, id) ? id : [];
    const item = steps.get(id)?.item;
    return item && !item.skip && !item.hold && holdPatchFor(earlier, item.type, input.items.read(item)) ? id : [];
  });
}

/** An unfinished run may have written what the newest version does not select. */
export function reportUnselectedHolds(plan: Plan, holds: PlanInput["holds"], journal: Journal): void {
  const { scope, earlierScopes = [] } = plan.coverage;
  const left = [...holds.values()].filter(
    (hold) =>
      !plan.steps.has(hold.id) &&
      !stopsController(hold) &&
      runsOf(hold).some((run) => run.scope !== scope && earlierScopes.includes(run.scope)),
  );
  if (left.length === 0) return;
  const cause = "a run with an earlier version of the set left that, and the present one does not bring it";
  journal.warn(
    "not-released",
    `${formatList(left.map(({ id }) => id))} would stay held: ${cause}; finish that run with its archive or, for a migration, with its version, as in NAME@1`,
  );
}
