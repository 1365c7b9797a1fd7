import { getAt } from "../json/path.js";
import { type Cluster, type Discovery, ignoring, listAll } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { idOf } from "../model/id.js";
import { type KubeObject, parseObject } from "../model/object.js";
import { pollUntil } from "../model/poll.js";
import type { ResourceType } from "../model/resource-type.js";
import { isLiteral } from "../resourceset/glob.js";
import { labelText } from "../resourceset/label-selector.js";
import type { ControllerRule } from "../resourceset/restore-schema.js";
import { matcherOf } from "../resourceset/selector.js";
import { addressOf, controllerSelector } from "./hold.js";

export interface Controller {
  id: string;
  type: ResourceType;
  version: string;
  object: KubeObject;
  rule: ControllerRule;
}

const STOP_TIMEOUT_MS = 60_000;
const POD_COUNTS = ["replicas", "terminatingReplicas", "active", "terminating"];

/** The workloads in a cluster that the rules name, once per rule. */
export async function findControllers(
  cluster: Cluster,
  { types }: Discovery,
  rules: readonly ControllerRule[],
): Promise<Controller[]> {
  const found = rules.flatMap((rule) => {
    const matcher = matcherOf(controllerSelector(rule));
    return types.all.filter(matcher.coversType).map(async (type) => {
      const version = type.versions[0].name;
      const collection = {
        resource: type.resource,
        version,
        namespace: isLiteral(rule.namespace) ? rule.namespace : undefined,
      };
      const name = isLiteral(rule.name) ? rule.name : undefined;
      const objects = await listAll(cluster, collection, { name, labels: matcher.narrowing.labels });
      const matching = objects.filter(({ view }) => matcher.matches(type, view) && !view.metadata.deletionTimestamp);
      return matching.map(({ bytes, view }) => ({
        id: idOf(type.resource, view),
        type,
        version,
        object: parseObject(bytes),
        rule,
      }));
    });
  });
  return (await Promise.all(found)).flat();
}

/** A workload whose pods a hold ends. */
export type Workload = Pick<Controller, "id" | "version" | "object">;

/** Waits for the pods of held workloads to go, and fails if some stay. `place` names the cluster. */
export async function awaitStopped(cluster: Cluster, workloads: readonly Workload[], place: string): Promise<void> {
  const deadline = cluster.now() + STOP_TIMEOUT_MS;
  for (const workload of workloads) {
    if (await pollUntil(cluster, deadline - cluster.now(), async () => !(await hasPods(cluster, workload)))) continue;
    const message = `in ${place}, ${workload.id} still has pods ${STOP_TIMEOUT_MS / 1000} seconds after it was stopped`;
    throw new KubestowError("hold-failed", message, {
      hint: "see why they do not end, or what starts them again; then run this again",
    });
  }
}

/** A pod goes on working until it is gone, which its workload's status does not show. That is only the second choice. */
async function hasPods(cluster: Cluster, workload: Workload): Promise<boolean> {
  const { object } = workload;
  const labels = labelText(getAt(object, ["spec", "selector"]) ?? {});
  const collection = { resource: "pods", version: "v1", namespace: object.metadata.namespace };
  const pods = labels === "" ? undefined : await listAll(cluster, collection, { labels }).catch(ignoring(403));
  if (!pods) {
    const live = await cluster.get(addressOf(workload));
    return POD_COUNTS.some((key) => Number(getAt(live?.view, ["status", key]) ?? 0) > 0);
  }
  return pods.some(({ view }) => {
    const hasEnded = ["Succeeded", "Failed"].includes(String(getAt(view, ["status", "phase"])));
    return !hasEnded && getAt(view, ["spec", "nodeName"]);
  });
}
