// The one place where a step gets its outcome. The dry run passes the answers that it expects, the run those that it got.
import type { ObjectResult } from "../../model/events.js";
import type { Failure } from "../../model/failure.js";
import { globMatcher } from "../../resourceset/glob.js";
import type { Item } from "../prepare/item.js";
import { type Decision, type Plan, type Step, writes } from "./step.js";

export type Answer =
  /** The plan has no write for it. */
  | { readonly type: "unwritten" }
  | {
      readonly type: "written";
      readonly effect: "created" | "updated" | "unchanged";
      readonly reason?: string | undefined;
    }
  /** The target's object stays as it is. */
  | { readonly type: "left"; readonly reason: string }
  | { readonly type: "refused"; readonly failure: Failure }
  /** `isWritten`: it had to come before that one, its owner. */
  | { readonly type: "blocked"; readonly by: string; readonly isWritten?: boolean }
  /** The run ended before it: at `--until`, or for this reason. */
  | { readonly type: "unreached"; readonly stage: string; readonly obstacle?: string | undefined };

export function outcomeOf({ item, action, reason }: Decision, answer: Answer): ObjectResult {
  const result = (outcome: ObjectResult["outcome"], why?: string) =>
    why ? { id: item.id, outcome, reason: why } : { id: item.id, outcome };
  if (action === "skip") return result("skipped", reason);
  switch (answer.type) {
    case "unwritten":
      return result(action === "fail" ? "failed" : "unchanged", reason);
    case "written":
      return result(answer.effect, answer.reason);
    case "left":
      return result("skipped", answer.reason);
    case "refused":
      return result(isTolerated(item, answer.failure) ? "skipped" : "failed", answer.failure.message);
    case "blocked":
      return result(
        "blocked",
        `${answer.isWritten ? "it is written, but " : "it "}needs ${answer.by}, which is not restored`,
      );
    case "unreached":
      if (answer.obstacle) return result("blocked", answer.obstacle);
      return result("skipped", `It belongs to the stage ${answer.stage}, which comes after --until`);
  }
}

export function isTolerated({ tolerates }: Item, { cause: { webhook } }: Failure): boolean {
  return tolerates !== undefined && webhook?.denied === true && globMatcher(tolerates)(webhook.name);
}

export function isFailure(result: ObjectResult | undefined): boolean {
  return result?.outcome === "failed" || result?.outcome === "blocked";
}

export function unreached(
  { stages, lastStage }: Pick<Plan, "stages" | "lastStage">,
  step: Step,
  obstacle?: string,
): Answer {
  const stage = stages[step.stage]?.name ?? "";
  return { type: "unreached", stage, obstacle: step.stage <= lastStage ? obstacle : undefined };
}

/** The answer to a step's own write, as far as the plan knows it. */
export function expectedAnswer(decision: Decision): Answer {
  if (!writes(decision)) return { type: "unwritten" };
  if (decision.predictedFailure) return { type: "refused", failure: decision.predictedFailure };
  return { type: "written", effect: decision.action === "create" ? "created" : "updated" };
}
