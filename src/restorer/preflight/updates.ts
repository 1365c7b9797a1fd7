import pMap from "p-map";
import { contentDifferences } from "../../compare/same-object.js";
import { isMap } from "../../json/json.js";
import type { Path } from "../../json/path.js";
import { kindRule, overridesFor } from "../../kinds/index.js";
import { type Cluster, hasStatus } from "../../model/cluster.js";
import { failureOf } from "../../model/failure.js";
import { OWN_MANAGER } from "../../model/field-ownership.js";
import type { KubeObject } from "../../model/object.js";
import { compareStored } from "../execute/fidelity.js";
import { NEW_UID, plannedUid, remainingAction, type Situation, sidesOf } from "../plan/decide.js";
import type { Step } from "../plan/step.js";
import { bodyOf } from "../plan/wanted.js";

/**
 * Asks the server, with dry runs, what each update would do. One whose difference is only a default or a mutation that
 * the server would put back changes nothing; one that the server refuses is known to fail.
 */
export async function dryRunUpdates(cluster: Cluster, steps: readonly Step[], situation: Situation): Promise<void> {
  const differing = steps.filter((step) => step.differences && (step.action === "update" || step.action === "fail"));
  await pMap(differing, (step) => rehearse(cluster, step, situation), {
    concurrency: Math.min(cluster.concurrency, 16),
  });
}

async function rehearse(cluster: Cluster, step: Step, situation: Situation): Promise<void> {
  const { item } = step;
  if (!step.live || item.uidLinks.some(({ target = "" }) => plannedUid(situation, target) === NEW_UID)) return;
  const sides = sidesOf(step.live, item, situation);
  const { live, wanted } = sides;
  try {
    const { result, dropped } = await dryRun(cluster, step, wanted, live);
    if (contentDifferences(item.resource, live, result).length > 0) return;
    step.action = remainingAction(item, sides, situation.rules);
    if (dropped.length > 0) step.dropped = dropped;
    delete step.reason;
    delete step.differences;
  } catch (error) {
    if (!hasStatus(error, 409)) step.predictedFailure = failureOf(error, wanted, live).message;
  }
}

async function dryRun(
  cluster: Cluster,
  { item, hasStatus: isApart }: Step,
  wanted: KubeObject,
  live: KubeObject,
): Promise<{ result: KubeObject; dropped: Path[] }> {
  const overrides = overridesFor(item.resource, wanted, live);
  for (let attempt = 1; ; attempt++) {
    const body = bodyOf(wanted, overrides, !isApart && isMap(live.status) ? live.status : undefined);
    // With the fallbacks in place nothing may be left to ask, and admission could refuse the question.
    if (contentDifferences(item.resource, live, body).length === 0) return { result: live, dropped: [] };
    const guarded = { ...body, metadata: { ...body.metadata, resourceVersion: live.metadata.resourceVersion ?? "" } };
    try {
      const { object } = await cluster.replace(item, guarded, { manager: OWN_MANAGER, dryRun: true });
      return { result: object, dropped: compareStored(item.resource, body, object, overrides).dropped };
    } catch (error) {
      const fallbacks = hasStatus(error) ? (kindRule(item.resource).fallback?.(wanted, live, error) ?? []) : [];
      if (fallbacks.length === 0 || attempt > 8) throw error;
      overrides.push(...fallbacks);
    }
  }
}
