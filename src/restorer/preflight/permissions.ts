import pMap from "p-map";
import { getAt } from "../../json/path.js";
import { type Cluster, ignoring } from "../../model/cluster.js";
import { groupBy } from "../../model/collections.js";
import { OWN_MANAGER } from "../../model/field-ownership.js";
import { splitResource } from "../../model/id.js";
import type { Step } from "../plan/step.js";

const REVIEWS = { resource: "selfsubjectaccessreviews.authorization.k8s.io", version: "v1" };

/** Asks the server, which stores nothing for it. A server that will not say counts as a yes. */
async function mayDo(cluster: Cluster, verb: string, resource: string, namespace?: string): Promise<boolean> {
  const { plural, group } = splitResource(resource);
  const spec = { resourceAttributes: { verb, group, resource: plural, namespace } };
  const review = { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec };
  const answer = await cluster.create(REVIEWS, review, { manager: OWN_MANAGER }).catch(ignoring());
  return getAt(answer?.object, ["status", "allowed"]) !== false;
}

/** Marks the creates that the user has no permission for. Updates are tried as dry runs instead. */
export async function checkPermissions(cluster: Cluster, creates: readonly Step[]): Promise<void> {
  if (creates.length === 0 || (await mayDo(cluster, "*", "*.*"))) return;
  const checkKind = async ([resource, steps]: [string, Step[]]) => {
    if (await mayDo(cluster, "create", resource)) return;
    for (const [namespace, here] of groupBy(steps, ({ item }) => item.namespace)) {
      if (namespace && (await mayDo(cluster, "create", resource, namespace))) continue;
      for (const step of here)
        step.predictedFailure = `forbidden: this user may not create ${resource}${namespace ? ` in ${namespace}` : ""}`;
    }
  };
  await pMap(
    groupBy(creates, ({ item }) => item.resource),
    checkKind,
    { concurrency: 8 },
  );
}
