import { collectSelected } from "../../collector/collector.js";
import { Selection } from "../../collector/selection.js";
import { Snapshot } from "../../collector/snapshot.js";
import { showable } from "../../compare/masking.js";
import { contentDifferences } from "../../compare/same-object.js";
import { kindRule } from "../../kinds/index.js";
import type { Cluster } from "../../model/cluster.js";
import { Journal } from "../../model/events.js";
import { NAMESPACES } from "../../model/id.js";
import { loadKubernetesRules } from "../../resourceset/kubernetes-rules.js";
import { setOf } from "../../resourceset/resolve.js";
import { sensitiveFields } from "../../resourceset/sensitive.js";
import { onDifference, type PlanInput, sidesOf } from "../plan/decide.js";
import type { Decision, Finding } from "../plan/step.js";

/** A system Namespace is no placeholder once something runs in it: a label such as Pod Security's acts on all of that. */
export async function checkNamespaces(
  cluster: Cluster,
  decisions: readonly Decision[],
  input: PlanInput,
): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const { item, live, fillsPlaceholder } of decisions) {
    if (!live || !fillsPlaceholder || item.resource !== NAMESPACES || !(await isInUse(cluster, item.name))) continue;
    const sides = sidesOf(live, item, input);
    const found = contentDifferences(item.resource, sides.live, sides.wanted);
    const verdict = onDifference(item, sides, found, input.existing);
    const versions = [sides.live, sides.wanted];
    const differences = showable(versions, found, sensitiveFields(input.rules.sensitive, item.type, ...versions));
    findings.push({ id: item.id, ...verdict, differences, fillsPlaceholder: false });
  }
  return findings;
}

/** Whether a namespace has a pod, or anything that the cluster did not make for itself. Yes, if that cannot be seen. */
export async function isInUse(cluster: Cluster, namespace: string): Promise<boolean> {
  const { madeByCluster } = await loadKubernetesRules();
  const ownObjects = madeByCluster.filter(({ resources }) => !resources?.includes("pods."));
  const journal = new Journal();
  let hasObjects = false;
  await collectSelected({
    snapshot: await Snapshot.open(cluster, new Journal()),
    journal,
    selection: new Selection(setOf([{}], ownObjects), { namespaces: [namespace] }),
    async sink(batch) {
      for (const { type, view } of batch) hasObjects ||= !kindRule(type.resource).isPlaceholder?.(view);
    },
  });
  return hasObjects || journal.result === "incomplete";
}
