import { getAt, textAt } from "../json/path.js";
import type { KubeObject } from "../model/object.js";
import { annotation, filledByTarget, type KindRule, keptFromTarget, leftToTarget } from "./rule.js";

const COUNTED = "the target's controller keeps its own count";
const REVISION = annotation("deployment.kubernetes.io/revision");

const PRIORITY = [
  ["spec", "priority"],
  ["spec", "preemptionPolicy"],
];
const COMPUTED = "the target computes it from its priority classes";

export const pod: KindRule = {
  resources: ["pods"],
  // It has been admitted once. A limit that came after it would now change or refuse it.
  role: "pod",
  skip: (object) =>
    ["Succeeded", "Failed"].includes(textAt(object, "status", "phase") ?? "")
      ? "It has finished, and would run again"
      : undefined,
  overrides: (object, live) => [
    ...leftToTarget(live, "the target's scheduler picks a node", [["spec", "nodeName"]]),
    ...leftToTarget(live, "a pod cannot be created with debug containers", [["spec", "ephemeralContainers"]]),
    ...keptFromTarget(live, COMPUTED, PRIORITY),
    ...filledByTarget(object, live, [
      ["spec", "priorityClassName"],
      ["spec", "imagePullSecrets"],
    ]),
  ],
  fallback: (_, live, { message }) =>
    message.includes("priority admission controller computed") ? leftToTarget(live, COMPUTED, PRIORITY) : [],
};

export const deployment: KindRule = {
  resources: ["deployments.apps"],
  role: "workload",
  overrides: (_, live) => keptFromTarget(live, COUNTED, [REVISION]),
};

export const daemonSet: KindRule = {
  resources: ["daemonsets.apps"],
  role: "workload",
  overrides: (_, live) => keptFromTarget(live, COUNTED, [annotation("deprecated.daemonset.template.generation")]),
};

export const otherWorkloads: KindRule = {
  resources: ["statefulsets.apps", "cronjobs.batch", "replicationcontrollers"],
  role: "workload",
};

function hasController(object: KubeObject): boolean {
  return object.metadata.ownerReferences?.some(({ controller }) => controller) ?? false;
}

export const replicaSet: KindRule = {
  resources: ["replicasets.apps"],
  role: "workload",
  precedesOwner: true,
  isRevision: true,
  isHistory: (object) => hasController(object) && getAt(object, ["spec", "replicas"]) === 0,
  overrides(object, live) {
    if (!live || !hasController(object)) return [];
    const counts = ["revision-history", "desired-replicas", "max-replicas"].map((key) =>
      annotation(`deployment.kubernetes.io/${key}`),
    );
    return leftToTarget(live, "its Deployment scales it", [["spec", "replicas"], REVISION, ...counts]);
  },
};

export const controllerRevision: KindRule = {
  resources: ["controllerrevisions.apps"],
  precedesOwner: true,
  isRevision: true,
  isHistory: hasController,
  overrides: (_, live) => keptFromTarget(live, COUNTED, [["revision"]]),
};
