import { kindRule } from "../../kinds/index.js";
import { isBuiltin } from "../../model/builtin-types.js";
import { append } from "../../model/collections.js";
import { crdId, namespaceId } from "../../model/id.js";
import { apiServiceId } from "./serving.js";
import type { Dependency, Step } from "./step.js";

const PREFERRED = 0;
const OWNERSHIP = 1;
export const REQUIRED = 2;

type Steps = ReadonlyMap<string, Step>;

/** Every reason for one step to come after another. The result may have cycles. */
export function findDependencies(steps: Steps): Map<Step, Dependency[]> {
  const edges = new Map<Step, Dependency[]>();
  for (const step of steps.values()) {
    if (step.item.skip) continue;
    const add = (from: Step | undefined, on: Step | undefined, strength: number, blocks: boolean) => {
      if (from && on && from !== on && !from.item.skip && !on.item.skip) append(edges, from, { on, strength, blocks });
    };
    for (const id of prerequisites(step)) {
      const on = steps.get(id);
      // A Namespace or CRD that could not be updated still does its job.
      add(step, on, REQUIRED, !on?.live);
    }
    for (const owner of ownersOf(step, steps)) {
      if (kindRule(step.item.resource).precedesOwner) add(owner, step, OWNERSHIP, false);
      else if (!owner.item.outputs.includes(step.item.id)) add(step, owner, OWNERSHIP, true);
    }
    for (const id of step.item.outputs) add(step, steps.get(id), OWNERSHIP, true);
    for (const { target, ownerKind } of step.item.uidLinks)
      if (target && !ownerKind) add(step, steps.get(target), PREFERRED, false);
    for (const id of step.item.refersTo) add(step, steps.get(id), PREFERRED, false);
  }
  return edges;
}

function prerequisites({ item }: Step): string[] {
  const definitions = isBuiltin(item.resource) ? [] : [crdId(item.resource), apiServiceId(item)];
  return [...(item.namespace ? [namespaceId(item.namespace)] : []), ...definitions, ...item.requires];
}

export function ownersOf({ item }: Step, steps: Steps): Step[] {
  return item.uidLinks.flatMap(({ target, ownerKind }) => (ownerKind && target && steps.get(target)) || []);
}

/** The steps whose objects are not whole without one of the given ones: their owners and their referrers. */
export function dependentsFinder(steps: Steps): (step: Step) => Step[] {
  const referrers = new Map<string, Step[]>();
  for (const step of steps.values()) {
    for (const id of [...step.item.refersTo, ...step.item.outputs]) append(referrers, id, step);
  }
  return (step) => [...ownersOf(step, steps), ...(referrers.get(step.item.id) ?? [])];
}
