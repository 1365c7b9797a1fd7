import { isMap, type JsonMap } from "../json/json.js";
import { getAt, listAt, type Path, textAt } from "../json/path.js";
import type { KubeObject } from "../model/object.js";
import { hasFinished, JOBS } from "./jobs.js";

const CRON_JOBS = "cronjobs.batch";
const TEMPLATES: Record<string, Path> = { pods: [], [CRON_JOBS]: ["spec", "jobTemplate", "spec", "template"] };

/** A pod such as a Pod or a built-in workload would start, or `undefined` if it will start none as it is. */
export function podOf(resource: string, object: KubeObject): KubeObject | undefined {
  const template = getAt(object, TEMPLATES[resource] ?? ["spec", "template"]);
  const given = getAt(template, ["spec"]);
  if (!isMap(given) || isIdle(resource, object)) return undefined;
  const claims = listAt(object, "spec", "volumeClaimTemplates").map((one) => textAt(one, "metadata", "name"));
  const volumes = [
    ...claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
    ...listAt(given, "volumes").filter((one) => !claims.includes(textAt(one, "name"))),
  ];
  const spec: JsonMap = { ...given, volumes };
  const { labels, annotations } = (getAt(template, ["metadata"]) ?? {}) as JsonMap;
  const metadata = { name: object.metadata.name, labels, annotations };
  return { apiVersion: "v1", kind: "Pod", metadata, spec } as KubeObject;
}

function isIdle(resource: string, object: KubeObject): boolean {
  const is = (key: string, value: unknown) => getAt(object, ["spec", key]) === value;
  if (resource === JOBS && (hasFinished(object) || is("parallelism", 0) || is("completions", 0))) return true;
  return is("suspend", true) || is("replicas", 0);
}

/** Whether one that exists has all the pods that it wants for now. */
export function hasItsPods(resource: string, live: KubeObject): boolean {
  const count = (...path: string[]) => Number(getAt(live, path) ?? 0);
  if (resource === "pods") return true;
  if (resource === CRON_JOBS) return false;
  if (resource === JOBS) return hasFinished(live) || count("status", "active") > 0;
  if (resource === "daemonsets.apps") {
    const scheduled = count("status", "currentNumberScheduled");
    return scheduled > 0 && scheduled >= count("status", "desiredNumberScheduled");
  }
  return count("status", resource === "deployments.apps" ? "updatedReplicas" : "replicas") >= count("spec", "replicas");
}
