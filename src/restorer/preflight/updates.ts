import pMap from "p-map";
import { contentDifferences } from "../../compare/same-object.js";
import { unhold } from "../../holds/hold.js";
import { type Cluster, hasStatus } from "../../model/cluster.js";
import { isOwnEntry, OWN_MANAGER, ownersOf } from "../../model/field-ownership.js";
import { isMap } from "../../model/json.js";
import type { KubeObject } from "../../model/object.js";
import { failureOf } from "../execute/failure.js";
import { kindRule, overridesFor } from "../kinds/index.js";
import { NEW_UID, plannedUid, type Situation } from "../plan/decide.js";
import type { Step } from "../plan/step.js";
import { bodyOf, relink } from "../plan/wanted.js";

/**
 * Asks the server, with dry runs, what each update would do. One whose difference is only a default or a mutation that
 * the server would put back changes nothing; one that the server refuses is known to fail.
 */
export async function rehearseUpdates(cluster: Cluster, steps: readonly Step[], situation: Situation): Promise<void> {
  const differing = steps.filter((step) => step.differences && (step.action === "update" || step.action === "fail"));
  await pMap(differing, (step) => rehearse(cluster, step, situation), {
    concurrency: Math.min(cluster.concurrency, 16),
  });
}

async function rehearse(cluster: Cluster, step: Step, situation: Situation): Promise<void> {
  const { item } = step;
  if (!step.live || item.uidLinks.some(({ target = "" }) => plannedUid(situation, target) === NEW_UID)) return;
  const [live, wanted] = [situation.live.read(step.live), situation.items.read(item)];
  const isMarked = ownersOf(live).some(isOwnEntry);
  const hold = situation.holds.get(item.id);
  if (hold) unhold(live, hold);
  relink(wanted, item.uidLinks, (id) => plannedUid(situation, id));
  try {
    const result = await dryRun(cluster, step, wanted, live);
    if (contentDifferences(item.resource, live, result).length > 0) return;
    step.action = isMarked ? "finish" : "unchanged";
    delete step.reason;
    delete step.differences;
  } catch (error) {
    if (!hasStatus(error, 409)) step.doubt = failureOf(error, wanted, live).message;
  }
}

async function dryRun(
  cluster: Cluster,
  { item, hasStatus: isApart }: Step,
  wanted: KubeObject,
  live: KubeObject,
): Promise<KubeObject> {
  const overrides = overridesFor(item.resource, wanted, live);
  for (let attempt = 1; ; attempt++) {
    const body = bodyOf(wanted, overrides, !isApart && isMap(live.status) ? live.status : undefined);
    body.metadata.resourceVersion = live.metadata.resourceVersion ?? "";
    try {
      return (await cluster.replace(item, body, { manager: OWN_MANAGER, dryRun: true })).object;
    } catch (error) {
      const fallbacks = hasStatus(error) ? (kindRule(item.resource).fallback?.(wanted, live, error) ?? []) : [];
      if (fallbacks.length === 0 || attempt > 8) throw error;
      overrides.push(...fallbacks);
    }
  }
}
