import { cloneJson, isEmpty, isMap, type JsonMap, sameJson } from "../../json/json.js";
import { getAt, listAt, setAt } from "../../json/path.js";
import { findAll, parsePathPattern } from "../../json/path-pattern.js";
import { hasOwnStatus, kindRule } from "../../kinds/index.js";
import { fieldManagersOf, isUnfinished } from "../../model/field-ownership.js";
import type { KubeObject } from "../../model/object.js";
import type { RestoreRules } from "../../resourceset/restore-schema.js";
import { rulesFor } from "../../resourceset/selector.js";
import type { Step } from "./step.js";

const OBSERVED = parsePathPattern("status.**.observedGeneration");

/** The status to give an object that has reached `generation` in the target, if it gets one. */
export function statusFor(
  step: Pick<Step, "item" | "awaited">,
  wanted: KubeObject,
  generation: number,
  rules: RestoreRules,
): JsonMap | undefined {
  const { resource, type } = step.item;
  if (hasOwnStatus(resource)) return kindRule(resource).status?.(wanted)?.status;
  if (!isMap(wanted.status) || isEmpty(wanted.status)) return undefined;
  // No hold keeps its controller away, so the archived status could overwrite a newer one.
  if (rulesFor(rules.keepGeneration, type, wanted).length > 0) return undefined;

  const copy = { status: cloneJson(wanted.status) };
  const rebase = rebaser(wanted.metadata.generation, generation);
  for (const { path, value } of findAll(copy, OBSERVED)) {
    // Deeper ones, as in a list of members, may count another object's generations.
    const isOwn = path.length === 2 || path.at(-3) === "conditions";
    if (!isOwn || typeof value !== "number") continue;
    // Behind generation 1 lies "not yet observed", and some schemas refuse a 0 for that.
    setAt(copy, path, value > 0 ? rebase(value) || undefined : value);
  }
  for (const rule of rulesFor(rules.generations, type, wanted)) {
    for (const { path, value } of findAll(copy, parsePathPattern(rule.path))) {
      if (typeof value === "number") setAt(copy, path, rebase(value));
      else if (typeof value === "string")
        setAt(
          copy,
          path,
          value.replace(/^\d+/, (digits) => String(rebase(Number(digits)))),
        );
    }
  }
  if (step.awaited && Array.isArray(copy.status.conditions)) {
    // Only a controller in the target may say so.
    copy.status.conditions = listAt(copy, "status", "conditions").filter(
      (one) => getAt(one, ["type"]) !== step.awaited,
    );
  }
  return copy.status;
}

/** What was up to date stays so, and what was behind stays behind. */
function rebaser(archived: number | undefined, now: number): (observed: number) => number {
  return (observed) => (observed >= (archived ?? observed) && observed > 0 ? now : Math.min(observed, now - 1));
}

/** Whether an object that is otherwise as archived has yet to get its status. */
export function lacksStatus(live: KubeObject, wanted: KubeObject, status: JsonMap | undefined): boolean {
  if (status === undefined || sameJson(live.status, status)) return false;
  if (isEmpty(live.status) || isUnfinished(live)) return true;
  // A CRD can give status a default, which nobody wrote.
  const hasWriter = (object: KubeObject) => fieldManagersOf(object).some(({ fieldsV1 }) => fieldsV1?.["f:status"]);
  return hasWriter(wanted) && !hasWriter(live) && fieldManagersOf(live).length > 0;
}
