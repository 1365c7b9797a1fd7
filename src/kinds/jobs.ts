import { type JsonMap, sameJson } from "../json/json.js";
import { getAt, listAt, textAt } from "../json/path.js";
import type { KubeObject } from "../model/object.js";
import { type KindRule, label, leftToTarget } from "./rule.js";

export const JOBS = "jobs.batch";
export const SUSPEND = ["spec", "suspend"];
const UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];
/** Newer servers accept a final condition only beside the one that announces it. */
const ANNOUNCED_BY: Record<string, string> = { Complete: "SuccessCriteriaMet", Failed: "FailureTarget" };

export const job: KindRule = {
  resources: [JOBS],
  role: "workload",
  isHistory: (object) =>
    Boolean(object.metadata.ownerReferences) || getAt(object, ["spec", "ttlSecondsAfterFinished"]) !== undefined,

  skip(object) {
    const seconds = getAt(object, ["spec", "ttlSecondsAfterFinished"]);
    const finishedAt = Date.parse(textAt(finalCondition(object), "lastTransitionTime") ?? "");
    const hasExpired = typeof seconds === "number" && finishedAt + seconds * 1000 <= Date.now();
    return hasExpired
      ? "It has finished and its time to live is over, so the target would delete it at once"
      : undefined;
  },

  overrides(object, live) {
    if (getAt(object, ["spec", "manualSelector"]) === true) return [];
    const labels = UID_LABELS.flatMap((key) => [label(key), ["spec", "template", ...label(key)]]);
    // The server gives a Job that has no labels those of its template, the generated ones included.
    const hasCopiedLabels = sameJson(object.metadata.labels, getAt(object, ["spec", "template", "metadata", "labels"]));
    return leftToTarget(live, "the target generates a Job's selector and labels from its new UID", [
      ["spec", "selector"],
      ...labels,
      ...(hasCopiedLabels && !live ? [["metadata", "labels"]] : []),
    ]);
  },

  // Skipping a finished Job would not do: whatever applied it would find it missing, and run it again.
  status(object) {
    const conditions = listAt(object, "status", "conditions") as JsonMap[];
    const final = finalCondition(object);
    const meanwhile = { spec: { suspend: true } };
    const progress = getAt(object, SUSPEND) === true && progressOf(object);
    if (!final) return progress ? { status: progress, meanwhile } : undefined;
    const type = ANNOUNCED_BY[textAt(final, "type") ?? ""];
    const announcement = conditions.some((condition) => condition.type === type) ? [] : [{ ...final, type }];
    const status = { ...(object.status as JsonMap), conditions: [...announcement, ...conditions] };
    return { status, meanwhile };
  },
};

export function hasFinished(object: KubeObject): boolean {
  return finalCondition(object) !== undefined;
}

/** Whether a pod of it has done its work, or was at it. One that waits for a node or an image is active, but not ready. */
export function isUnderWay(object: KubeObject): boolean {
  const { ready, active, completedIndexes, failedIndexes } = (object.status ?? {}) as JsonMap;
  const isFailing = listAt(object, "status", "conditions").some((one) => textAt(one, "type") === ANNOUNCED_BY.Failed);
  return Boolean((ready ?? active) || completedIndexes || failedIndexes || successesOf(object) || isFailing);
}

/** The part of an unfinished Job's status by which its controller does not run those pods again. */
export function progressOf(object: KubeObject | undefined): JsonMap | undefined {
  // Without a number of completions, the controller would take one success for the end of all the work.
  if (getAt(object, ["spec", "completions"]) === undefined) return undefined;
  const { completedIndexes, failedIndexes, failed } = (object?.status ?? {}) as JsonMap;
  const succeeded = successesOf(object);
  if (!succeeded && !completedIndexes && !failedIndexes) return undefined;
  const fields = Object.entries({ succeeded, completedIndexes, failed, failedIndexes });
  return Object.fromEntries(fields.filter(([, value]) => value));
}

function successesOf(object: KubeObject | undefined): number {
  const uncounted = listAt(object, "status", "uncountedTerminatedPods", "succeeded").length;
  return Number(getAt(object, ["status", "succeeded"]) ?? 0) + uncounted;
}

function finalCondition(object: KubeObject): JsonMap | undefined {
  const conditions = listAt(object, "status", "conditions") as JsonMap[];
  return conditions.find(({ type, status }) => Object.hasOwn(ANNOUNCED_BY, String(type)) && status === "True");
}
