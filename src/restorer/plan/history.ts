import { kindRule } from "../../kinds/index.js";
import type { Item, Items } from "../prepare/item.js";
import { ownersOf } from "./dependencies.js";
import type { Answer } from "./outcome.js";
import type { Decision, Decisions, Finding } from "./step.js";

/** A workload that stays as the target has it must not be given the source's revisions, which would start its pods. */
export function unwantedRevisions(decisions: Decisions): Finding[] {
  return [...decisions.values()].flatMap((decision) => {
    const reason = whyUnwanted(decision, decisions, ({ action, item }) => action === "skip" && !item.skip);
    return reason ? { id: decision.item.id, action: "skip", reason } : [];
  });
}

export function whyUnwanted<T extends Decision>(
  decision: Decision,
  all: ReadonlyMap<string, T>,
  isSkipped: (owner: T) => boolean,
): string | undefined {
  if (decision.action !== "create" || !kindRule(decision.item.resource).isRevision) return undefined;
  const owner = ownersOf(decision, all).find(isSkipped);
  return owner && `It is a revision of ${owner.item.id}, which is not restored`;
}

/** The answer for an object that is gone from the target, where that is no loss. */
export function asOldHistory(item: Item, items: Items): Answer | undefined {
  const isHistory = item.isRecord || kindRule(item.resource).isHistory?.(items.read(item));
  return isHistory ? { type: "left", reason: "Its controller in the target has removed it as old history" } : undefined;
}
