import { findControllers } from "../holds/controllers.js";
import { type Cluster, ignoring } from "../model/cluster.js";
import { unique } from "../model/collections.js";
import type { ObjectResult, Outcome, PlannedObject, PlanReport } from "../model/events.js";
import { type Step, writes } from "./plan/step.js";
import type { PlannedRestore } from "./planning.js";
import { checkAggregatedApis } from "./preflight/aggregated-apis.js";
import { checkPermissions } from "./preflight/permissions.js";
import { checkWebhooks } from "./preflight/webhooks.js";

const OUTCOMES: Record<PlannedObject["action"], Outcome> = {
  create: "created",
  update: "updated",
  finish: "updated",
  unchanged: "unchanged",
  skip: "skipped",
  fail: "failed",
  block: "blocked",
};

/** The plan as it is shown, with the failures that can be foreseen. */
export async function forecast(cluster: Cluster, planned: PlannedRestore): Promise<PlanReport> {
  const { plan, situation, discovery, pruning, lastStage } = planned;
  const creates = [...plan.steps.values()].filter(({ action, stage }) => action === "create" && stage <= lastStage);
  await checkPermissions(cluster, creates);
  checkAggregatedApis(creates, plan, discovery);
  await checkWebhooks(cluster, creates, situation);
  const stopped = plan.controllers
    .filter(({ from }) => from !== undefined && from <= lastStage)
    .map(({ rule }) => rule);
  const controllers = (await findControllers(cluster, discovery, stopped).catch(ignoring())) ?? [];

  const doomed = new Set<Step>();
  const stages = plan.stages.map(({ name, rule, steps }, index) => ({
    name,
    ...(rule?.waitFor ? { waitFor: rule.waitFor } : {}),
    objects: steps.flatMap((step) => {
      const object =
        index > lastStage
          ? { id: step.item.id, action: "skip" as const, reason: "It comes after --until" }
          : foresee(step, doomed);
      return step.item.isStandIn ? [] : object;
    }),
  }));
  const deleted = (lastStage === plan.stages.length - 1 && pruning?.deletions) || [];
  const pruned = [...deleted.map(({ id }) => ({ id, outcome: "deleted" as const })), ...(pruning?.kept ?? [])];
  return { stages, controllers: unique(controllers.map(({ id }) => id)), pruned };
}

/** Steps must come in the plan's order; those that will not arrive are added to `doomed`. */
function foresee(step: Step, doomed: Set<Step>): PlannedObject {
  const { item, action, reason, predictedFailure, differences } = step;
  const blocker = writes(step) && step.after.find(({ on, blocks }) => blocks && doomed.has(on))?.on;
  const object: PlannedObject = { id: item.id, action };
  if (reason) object.reason = reason;
  if (differences) object.differences = differences;
  if (step.heldUntil !== undefined) object.held = true;
  if (blocker) Object.assign(object, { action: "block", reason: `it needs ${blocker.item.id}` });
  else if (predictedFailure && writes(step)) Object.assign(object, { action: "fail", reason: predictedFailure });
  if (object.action === "fail" || object.action === "block") doomed.add(step);
  return object;
}

/** The outcomes that the plan leads to if it holds. */
export function expectedResults({ stages }: PlanReport): ObjectResult[] {
  return stages.flatMap(({ objects }) =>
    objects.map(({ id, action, reason }) => ({ id, outcome: OUTCOMES[action], ...(reason ? { reason } : {}) })),
  );
}
