import type { Discovery } from "../../model/cluster.js";
import { API_SERVICES, CRDS } from "../../model/id.js";
import { LAST_STAGE } from "../../resourceset/restore-rules.js";
import type { StageRule } from "../../resourceset/restore-schema.js";
import { compact, type Item, NONE } from "../prepare/item.js";
import { keepServingCertificates } from "./certificates.js";
import { decide, type Situation } from "./decide.js";
import { findDependencies, REQUIRED } from "./dependencies.js";
import { keepRolloutHistories } from "./history.js";
import { assignHolds, controllerWindows } from "./holding.js";
import { dependencyOrder } from "./order.js";
import { type Serving, servingFinder } from "./serving.js";
import { assignPhases, assignStages, canBeReady } from "./stages.js";
import type { Dependency, Plan, Step } from "./step.js";

/** What a restore will do, from the prepared archive and the target's state. Reads nothing else, and writes nothing. */
export function buildPlan(situation: Situation, discovery: Discovery): Plan & { servingOf(item: Item): Serving } {
  const { items, live, rules } = situation;
  const steps = new Map<string, Step>();
  const servingOf = servingFinder(items, steps, live, discovery);
  const definesKinds = ({ resource }: Item) => resource === CRDS || resource === API_SERVICES;
  const all = [...items.all];
  for (const item of [...all.filter(definesKinds), ...all.filter((one) => !definesKinds(one))]) {
    const serving = servingOf(item);
    const { action, ...decision } = decide(item, serving, situation);
    steps.set(item.id, { item, action, hasStatus: serving.hasStatus, after: NONE, stage: 0, phase: 0, ...decision });
  }
  keepServingCertificates([...steps.values()], situation);
  keepRolloutHistories(steps);

  const ordered = arrange(steps, rules.stages);
  for (const step of ordered.filter(({ item }) => rules.stages[item.stage ?? -1]?.waitFor)) {
    if (canBeReady(step, items.read(step.item), servingOf(step.item))) step.awaited = true;
  }
  const stages = [...rules.stages, undefined].map((rule, index) => ({
    name: rule?.name ?? LAST_STAGE,
    rule,
    steps: ordered.filter(({ stage }) => stage === index),
  }));
  return { steps, stages, controllers: [], servingOf };
}

/** Adds the holds, once the steps' actions are final. */
export function withHolds<P extends Plan>(plan: P, { holds, rules }: Situation, prunes: boolean): P {
  assignHolds(plan, holds);
  return Object.assign(plan, { controllers: controllerWindows(plan, rules.controllers, prunes) });
}

/** Sets each step's dependencies, stage and phase, and returns the steps with dependencies first. */
function arrange(steps: ReadonlyMap<string, Step>, stages: readonly StageRule[]): Step[] {
  const edges = findDependencies(steps);
  const ordered = dependencyOrder([...steps.values()], (step) => edges.get(step) ?? NONE, REQUIRED);
  const placed = new Set<Step>();
  for (const step of ordered) {
    const wanted = edges.get(step) ?? NONE;
    const isMet = ({ on }: Dependency) => placed.has(on);
    step.after = wanted.every(isMet) ? wanted : compact(wanted.filter(isMet));
    placed.add(step);
  }
  assignStages(steps, edges, stages);
  assignPhases(ordered);
  return ordered;
}
