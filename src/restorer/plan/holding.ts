import type { Hold } from "../../holds/hold.js";
import { reachable } from "../../model/collections.js";
import type { KubeObject } from "../../model/object.js";
import type { ResourceType } from "../../model/resource-type.js";
import type { ControllerRule } from "../../resourceset/restore-schema.js";
import { firstMatch } from "../../resourceset/selector.js";
import { ownersOf } from "./dependencies.js";
import { ownedFinder } from "./stages.js";
import { type ControllerWindow, type Plan, type Stage, type Step, writes } from "./step.js";

/** Decides which objects are held, and until which stage. */
export function assignHolds({ steps, stages }: Plan, inForce: ReadonlyMap<string, Hold>): void {
  const all = [...steps.values()];
  const candidates = all.filter(({ item }) => item.hold);
  if (candidates.length === 0) return;
  const owners = (step: Step) => ownersOf(step, steps);
  const affected = reachable(all.filter(writes), owners);
  for (const step of candidates) {
    const isNeeded = (affected.has(step) && (writes(step) || step.live)) || inForce.has(step.item.id);
    if (isNeeded) step.heldUntil = step.stage;
  }
  // An owner stays held for the dependents that a later stage brings, unless a gate needs it running first.
  for (const [index, stage] of [...stages.entries()].slice(1)) {
    for (const owner of reachable(
      stage.steps.filter(({ item }) => !item.skip),
      owners,
    )) {
      const isGated = stages.slice(owner.stage, index).some(({ rule }) => rule?.waitFor);
      if (owner.heldUntil !== undefined && !isGated) owner.heldUntil = Math.max(owner.heldUntil, index);
    }
  }
}

export function controllerWindows(
  { steps, stages }: Plan,
  rules: readonly ControllerRule[],
  prunes: boolean,
): ControllerWindow[] {
  return rules.map((rule) => {
    const managed = managedSteps(rule, steps);
    const first = managed.filter(writes).reduce((lowest, { stage }) => Math.min(lowest, stage), stages.length);
    const hasWork = first < stages.length || (prunes && !rule.manages);
    const from = hasWork ? (rule.manages ? first : 0) : undefined;
    return {
      rule,
      from,
      until: rule.manages ? managed.reduce((last, { stage }) => Math.max(last, stage), 0) : stages.length - 1,
    };
  });
}

/** What a controller manages, with all that this owns: it would make anew whatever is missing of that. */
export function managedSteps(rule: ControllerRule, steps: Plan["steps"]): Step[] {
  const restored = [...steps.values()].filter(({ item }) => !item.skip);
  if (!rule.manages) return restored;
  const matched = restored.filter(({ item }) => item.managedBy.includes(rule));
  return matched.length > 0 ? [...reachable(matched, ownedFinder(restored, steps))] : [];
}

/** The stage after which a controller that is stopped in `current` runs again, or `undefined` if it runs throughout. */
export function stoppedUntil(
  window: ControllerWindow,
  type: ResourceType,
  controller: KubeObject,
  stages: readonly Stage[],
  current: number,
): number | undefined {
  const needsIt = ({ rule }: Stage) =>
    rule?.waitFor && firstMatch([...rule.match, ...(rule.needs ?? [])], type, controller);
  const gate = stages.findIndex((stage, index) => (index >= current || !window.rule.manages) && needsIt(stage));
  const until = gate < 0 ? window.until : Math.min(gate, window.until);
  return current <= until ? until : undefined;
}

/** The same for a controller that an earlier run left stopped. `usual` is the answer of `stoppedUntil`. */
export function stillStoppedUntil(window: ControllerWindow, { steps }: Plan, usual: number, current: number): number {
  const ahead = managedSteps(window.rule, steps).filter(({ stage }) => stage >= current);
  // Not even a gate may start it on objects that lack their status.
  if (window.rule.manages && ahead.some(({ action, stage }) => action === "finish" && stage > usual))
    return window.until;
  const isPartial = ahead.some(({ live }) => live) && ahead.some((step) => writes(step) || step.action === "fail");
  return isPartial || isOpen(window, current) ? usual : current;
}

/** Whether the writing of what a controller manages has begun by this stage. */
export function isOpen({ from }: ControllerWindow, stage: number): boolean {
  return from !== undefined && stage >= from;
}
