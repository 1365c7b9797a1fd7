import { LAST_STAGE } from "../../resourceset/restore-rules.js";
import type { StageRule } from "../../resourceset/restore-schema.js";
import { firstMatch } from "../../resourceset/selector.js";
import type { Items } from "../prepare/item.js";
import { findDependencies, listSharer, REQUIRED } from "./dependencies.js";
import { dependencyOrder } from "./order.js";
import { assignPhases, assignStages, canBeReady } from "./stages.js";
import { type Decision, type Decisions, PHASES, type Plan, type Stage, type Step, type Task } from "./step.js";

/** Gives each decision its dependencies, its stage and its phase. */
export function arrange(
  decisions: Decisions,
  rules: readonly StageRule[],
  items: Items,
): Pick<Plan, "steps" | "stages"> {
  const edgesOf = findDependencies(decisions);
  const ordered = dependencyOrder([...decisions.values()], edgesOf, REQUIRED);
  const isLeftHeld = ({ item }: Decision, stage: number) => {
    const selectors = item.hold && item.stage !== stage ? rules[stage]?.leavesHeld : undefined;
    return selectors !== undefined && firstMatch(selectors, item.type, items.read(item)) !== undefined;
  };
  const staged = assignStages(decisions, edgesOf, rules, isLeftHeld);
  const stageOf = (decision: Decision) => staged.get(decision) ?? rules.length;
  const phaseOf = assignPhases(ordered, (decision) =>
    edgesOf(decision).flatMap(({ on, blocks }) => (blocks && stageOf(on) === stageOf(decision) ? [on] : [])),
  );

  const steps = new Map<string, Step>();
  const share = listSharer<Step>();
  for (const decision of ordered) {
    const { index, item, serving, action, live, ...rest } = decision;
    // An edge to a later step is one that a cycle has broken.
    const own = edgesOf(decision).flatMap(({ on: earlier, strength, blocks }) => {
      const on = steps.get(earlier.item.id);
      return on ? { on, strength, blocks } : [];
    });
    const condition = rules[item.stage ?? -1]?.waitFor;
    const awaited = condition && canBeReady(decision, items.read(item), condition) ? condition : undefined;
    const stage = stageOf(decision);
    const held = isLeftHeld(decision, stage) && { heldUntil: item.stage ?? rules.length };
    // V8 stores the fields before a spread in less room.
    steps.set(item.id, {
      index,
      item,
      serving,
      action,
      live,
      after: share(own),
      stage,
      phase: phaseOf(decision),
      awaited,
      ...rest,
      ...held,
    });
  }
  const all = [...steps.values()];
  const stages = [...rules, undefined].map((rule, index) => ({
    name: rule?.name ?? LAST_STAGE,
    rule,
    steps: all.filter(({ stage }) => stage === index),
  }));
  return { steps, stages };
}

export interface TaskOptions {
  lastStage: number;
  prunes: boolean;
  compares: boolean;
  keepHeld: boolean;
}

/** The order of a run. Webhooks and APIServices come after the release, since their servers may be among what is held. */
export function tasksOf(stages: readonly Stage[], { lastStage, prunes, compares, keepHeld }: TaskOptions): Task[] {
  const isLate = ({ phase }: Step) => phase >= PHASES.indexOf("aggregation");
  const tasks = stages.slice(0, lastStage + 1).flatMap(({ rule, steps }, stage): (Task | false)[] => {
    const early = steps.filter((step) => !isLate(step));
    return [
      { type: "hold", stage },
      { type: "write", stage, steps: early },
      prunes && stage === stages.length - 1 && { type: "prune", stage },
      compares && { type: "compare", stage, steps: early },
      !keepHeld && { type: "release", stage },
      { type: "write", stage, steps: steps.filter(isLate) },
      !keepHeld && { type: "release", stage },
      !keepHeld && stage === lastStage && { type: "reclaim", stage },
      !keepHeld && rule?.waitFor !== undefined && { type: "gate", stage },
      keepHeld && stage === lastStage && { type: "keep", stage },
    ];
  });
  return tasks.filter((task) => task !== false);
}
