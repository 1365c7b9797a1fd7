import type { JsonMap } from "../../model/json.js";
import { getAt, listAt, textAt } from "../../model/path.js";
import { type KindRule, label, leftToTarget } from "./rule.js";

const UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];
/** Newer servers accept a final condition only beside the one that announces it. */
const ANNOUNCED_BY: Record<string, string> = { Complete: "SuccessCriteriaMet", Failed: "FailureTarget" };

export const job: KindRule = {
  resources: ["jobs.batch"],
  role: "workload",

  overrides(object, live) {
    if (getAt(object, ["spec", "manualSelector"]) === true) return [];
    const labels = UID_LABELS.flatMap((key) => [label(key), ["spec", "template", ...label(key)]]);
    return leftToTarget(live, "the target generates a Job's selector from its new UID", [
      ["spec", "selector"],
      ...labels,
    ]);
  },

  // Skipping a finished Job would not do: whatever applied it would find it missing, and run it again.
  status(object) {
    const conditions = listAt(object, "status", "conditions") as JsonMap[];
    const final = conditions.find(({ type, status }) => Object.hasOwn(ANNOUNCED_BY, String(type)) && status === "True");
    if (!final) return undefined;
    const type = ANNOUNCED_BY[textAt(final, "type") ?? ""];
    const announcement = conditions.some((condition) => condition.type === type) ? [] : [{ ...final, type }];
    const status = { ...(object.status as JsonMap), conditions: [...announcement, ...conditions] };
    return { status, meanwhile: { spec: { suspend: true } } };
  },
};
