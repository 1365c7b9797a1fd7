import { getAt } from "../json/path.js";
import { type Cluster, type Discovery, ignoring, listAll } from "../model/cluster.js";
import { idOf } from "../model/id.js";
import { type KubeObject, parseObject } from "../model/object.js";
import { pollUntil } from "../model/poll.js";
import type { ResourceType } from "../model/resource-type.js";
import { isLiteral } from "../resourceset/glob.js";
import { labelText } from "../resourceset/label-selector.js";
import type { ControllerRule } from "../resourceset/restore-schema.js";
import { matcherOf } from "../resourceset/selector.js";
import { controllerSelector } from "./hold.js";

export interface Controller {
  id: string;
  type: ResourceType;
  version: string;
  object: KubeObject;
  rule: ControllerRule;
}

const STOP_TIMEOUT_MS = 60_000;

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
      const objects = await listAll(cluster, collection, { name: isLiteral(rule.name) ? rule.name : undefined });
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

/** Waits for the pods of controllers that are scaled to 0. Returns a complaint about each that still has some. */
export async function awaitStopped(
  cluster: Cluster,
  controllers: readonly Controller[],
): Promise<{ id: string; message: string }[]> {
  const deadline = cluster.now() + STOP_TIMEOUT_MS;
  const running = new Set<string>();
  for (const controller of controllers) {
    const hasStopped = async () => !(await hasPods(cluster, controller));
    if (!(await pollUntil(cluster, deadline - cluster.now(), hasStopped))) running.add(controller.id);
  }
  const complaint = `is scaled to 0, but still has pods after ${STOP_TIMEOUT_MS / 1000} seconds`;
  return [...running].map((id) => ({ id, message: `${id} ${complaint}` }));
}

/** A pod goes on working until it is gone, which its workload's status does not show. */
async function hasPods(cluster: Cluster, { object }: Controller): Promise<boolean> {
  const labels = labelText(getAt(object, ["spec", "selector"]) ?? {});
  if (labels === "") return false;
  const collection = { resource: "pods", version: "v1", namespace: object.metadata.namespace };
  const pods = (await listAll(cluster, collection, { labels }).catch(ignoring(403))) ?? [];
  return pods.some(({ view }) => {
    const hasEnded = ["Succeeded", "Failed"].includes(String(getAt(view, ["status", "phase"])));
    return !hasEnded && getAt(view, ["spec", "nodeName"]);
  });
}
