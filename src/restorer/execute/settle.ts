import type { Failure } from "../../model/failure.js";
import { globMatcher } from "../../resourceset/glob.js";
import { rulesFor } from "../../resourceset/selector.js";
import { ownersOf } from "../plan/dependencies.js";
import type { Step } from "../plan/step.js";
import { reportDropped } from "./fidelity.js";
import type { ObjectWriter, Workshop } from "./object-writer.js";

/** For a step whose outcome the plan has decided. */
export function settleUnwritten(step: Step, { ledger, journal }: Workshop): void {
  const { item, action, reason, dropped = [] } = step;
  reportDropped(item.id, dropped, journal);
  if (action === "unchanged") ledger.settle(step, "unchanged", reason, item.changes);
  else ledger.settle(step, action === "fail" ? "failed" : "skipped", reason);
}

export function settleWritten({ step, outcome, reason, changes }: ObjectWriter, { ledger, plan }: Workshop): void {
  const isLost = (owner: Step) => ledger.hasFailed(owner) && ledger.uidOf(owner.item.id) === undefined;
  const lost = outcome === "skipped" ? undefined : ownersOf(step, plan.steps).find(isLost);
  const unlinked = lost && `it is restored, but not linked to its owner ${lost.item.id}, which failed`;
  ledger.settle(step, lost ? "blocked" : outcome, unlinked ?? reason, changes.all);
}

export function settleBlocked(step: Step, blocker: Step, { ledger }: Workshop): void {
  const fate = ledger.resultOf(blocker)?.outcome === "blocked" ? "is blocked" : "failed";
  ledger.settle(step, "blocked", `it needs ${blocker.item.id}, which ${fate}`);
}

/** Settles the step as skipped if a rule expects this denial. */
export function settleIfTolerated(step: Step, { webhook, message }: Failure, shop: Workshop): boolean {
  if (!webhook?.denied) return false;
  const { item } = step;
  const matching = rulesFor(shop.rules.tolerateDenials, item.type, shop.items.read(item));
  if (!matching.some((rule) => globMatcher([rule.webhook])(webhook.name))) return false;
  shop.journal.warn("denial-tolerated", `${item.id} is not restored: ${message}`, item.id);
  shop.ledger.settle(step, "skipped", message);
  return true;
}
