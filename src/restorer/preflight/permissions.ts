import pMap from "p-map";
import { getAt } from "../../json/path.js";
import { type Cluster, ignoring, UNREADABLE } from "../../model/cluster.js";
import { groupBy } from "../../model/collections.js";
import { Failure } from "../../model/failure.js";
import { OWN_MANAGER } from "../../model/field-ownership.js";
import { splitResource } from "../../model/id.js";
import type { Decision, Finding } from "../plan/step.js";

const REVIEWS = { resource: "selfsubjectaccessreviews.authorization.k8s.io", version: "v1" };

/** Asks the server, which stores nothing for it. A server that will not say counts as a yes. */
async function mayDo(cluster: Cluster, verb: string, resource: string, namespace?: string): Promise<boolean> {
  const { plural, group } = splitResource(resource);
  const spec = { resourceAttributes: { verb, group, resource: plural, namespace } };
  const review = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec };
  const answer = await cluster.create(REVIEWS, review, { manager: OWN_MANAGER }).catch(ignoring(...UNREADABLE));
  return getAt(answer?.object, ["status", "allowed"]) !== false;
}

/** The creates that the user has no permission for. Updates are tried as dry runs instead. */
export async function checkPermissions(cluster: Cluster, creates: readonly Decision[]): Promise<Finding[]> {
  if (creates.length === 0 || (await mayDo(cluster, "*", "*.*"))) return [];
  const findings: Finding[] = [];
  const checkKind = async ([resource, ofKind]: [string, Decision[]]) => {
    if (await mayDo(cluster, "create", resource)) return;
    for (const [namespace, here] of groupBy(ofKind, ({ item }) => item.namespace)) {
      if (namespace && (await mayDo(cluster, "create", resource, namespace))) continue;
      const place = namespace ? ` in ${namespace}` : "";
      const predictedFailure = new Failure(`forbidden: this user may not create ${resource}${place}`);
      for (const { item } of here) findings.push({ id: item.id, predictedFailure });
    }
  };
  const byKind = groupBy(creates, ({ item }) => item.resource);
  await pMap(byKind, checkKind, { concurrency: 8 });
  return findings;
}
