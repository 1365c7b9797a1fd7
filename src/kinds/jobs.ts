import { type JsonMap, sameJson } from "../json/json.js";
import { getAt, listAt, textAt } from "../json/path.js";
import type { KubeObject } from "../model/object.js";
import { type KindRule, label, leftToTarget } from "./rule.js";

const UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];
/** Newer servers accept a final condition only beside the one that announces it. */
const ANNOUNCED_BY: Record<string, string> = { Complete: "SuccessCriteriaMet", Failed: "FailureTarget" };

export const job: KindRule = {
  resources: ["jobs.batch"],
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
    if (!final) return undefined;
    const type = ANNOUNCED_BY[textAt(final, "type") ?? ""];
    const announcement = conditions.some((condition) => condition.type === type) ? [] : [{ ...final, type }];
    const status = { ...(object.status as JsonMap), conditions: [...announcement, ...conditions] };
    return { status, meanwhile: { spec: { suspend: true } } };
  },
};

function finalCondition(object: KubeObject): JsonMap | undefined {
  const conditions = listAt(object, "status", "conditions") as JsonMap[];
  return conditions.find(({ type, status }) => Object.hasOwn(ANNOUNCED_BY, String(type)) && status === "True");
}
