import { kindRule } from "../../kinds/index.js";
import { ownersOf } from "./dependencies.js";
import type { Step } from "./step.js";

/** A workload that stays as the target has it must not be given the source's revisions, which would start its pods. */
export function keepRolloutHistories(steps: ReadonlyMap<string, Step>): void {
  for (const step of steps.values()) {
    if (step.action !== "create" || !kindRule(step.item.resource).isRevision) continue;
    const kept = ownersOf(step, steps).find(({ action, live }) => live && (action === "skip" || action === "fail"));
    if (!kept) continue;
    step.action = "skip";
    step.reason = `The target keeps its own ${kept.item.id}, of which this is a revision`;
  }
}
