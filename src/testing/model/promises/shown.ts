import type { PlanReport } from "../../../model/events.js";
import type { KubeObject } from "../../../model/object.js";
import type { Write } from "../../storage.js";
import type { Violation } from "../evidence.js";
import { CONTENT, differing, fieldOf, fieldsSetBy, isDeletion, isHeld, isOurs, uidOf } from "../fields.js";
import { CONTROLLER } from "../history.js";
import { hasHoldRule } from "../scene.js";
import type { OwnWrite, RunView } from "./run-view.js";

/** Nothing that existed is changed or deleted unless the plan showed it and the user agreed. */
export function* shown(view: RunView): Iterable<Violation> {
  for (const write of view.writes) {
    const check = isDeletion(write) ? judgeDeletion(view, write) : judgeChange(view, write);
    if (check) yield { check, detail: write.id };
  }
  const { dryRun } = view.run;
  const written = dryRun?.exchanges.find(({ request }) => request.isWrite);
  if (written) yield { check: "a dry run writes", detail: `${written.request.id}` };
}

function judgeDeletion(view: RunView, write: OwnWrite): string | undefined {
  if (view.isInPruneWindow(write)) return undefined;
  if (view.history.rules.protection && fieldOf(write.id, write.before, "protected"))
    return "a protected object is deleted";
  if (write.side === "target" && view.isOfSeries(view.creationOf("target", write))) return undefined;
  const isListed = view.run.plans.some(({ plan }) => deletionsIn(plan).includes(write.id));
  if (!isListed)
    return write.cause ? "a cascade deletes what no plan showed" : "an object is deleted that no plan showed";
  return isAgreed(view, write) ? undefined : "an object is deleted without consent";
}

function judgeChange(view: RunView, write: OwnWrite): string | undefined {
  const { id, side, before, after, cause } = write;
  const fields = fieldsSetBy(write);
  if (!before || !after || cause || fields.length === 0) return undefined;
  const isPauseOnly = `${fields}` === "pause" && hasHoldRule(id, view.history.rules);
  const isRelease = isPauseOnly && !isHeld(id, after);
  if (isRelease && wasHeldByUs(view, write)) return undefined;
  if (side === "source" || view.isRelease) {
    if (isRelease) return "an object is released that kubestow never held";
    return isPauseOnly && !view.isRelease ? undefined : "an object is changed beyond its hold";
  }
  if (view.isOfSeries(view.creationOf(side, write)) || isAgreed(view, write)) return undefined;
  if (isPauseOnly && appearedAfterGate(view, write)) return undefined;
  return isPauseOnly && !isRelease ? "an object is held without consent" : "an object is changed without consent";
}

/** In a target, a restore may have written an object that was paused already, and now owes it the archived value. */
function wasHeldByUs(view: RunView, write: OwnWrite): boolean {
  const earlier = view.logOf(write.side, write.id, write.revision - 1).filter((one) => uidOf(one) === uidOf(write));
  return earlier.some(
    (one) => isOurs(one) && isHeld(one.id, one.after) && (write.side === "target" || !isHeld(one.id, one.before)),
  );
}

function appearedAfterGate(view: RunView, write: OwnWrite): boolean {
  const isNew = (view.creationOf("target", write)?.revision ?? 0) > view.run.start.target;
  return write.id === CONTROLLER && isNew && view.history.rules.stage?.includes("gate") === true;
}

function isAgreed(view: RunView, write: OwnWrite): boolean {
  if (view.run.command === "undo" || view.history.consent === "yes") return true;
  const confirmed = view.series
    .flatMap(({ plans }) => plans)
    .filter(({ isConfirmed, revision }) => isConfirmed && revision < write.revision);
  return confirmed.some(({ plan, revision }) => {
    const seen = view.objectAt("target", write.id, revision);
    if (!seen || !listedIn(plan).includes(write.id)) return false;
    const since = view.logOf("target", write.id, write.revision - 1).filter((one) => one.revision > revision);
    return !since.some((one) => !one.before && hasOtherContent(view, one, seen));
  });
}

/** A re-created object is the one that the user agreed to if it is like the one shown, or the one that it replaces. */
function hasOtherContent(view: RunView, { id, revision, after }: Write, seen: KubeObject): boolean {
  const replaced = view.logOf("target", id, revision - 1).at(-1)?.before;
  return [seen, replaced].every((known) => differing(id, known, after, CONTENT).length > 0);
}

function listedIn(plan: PlanReport): string[] {
  const objects = plan.stages.flatMap((stage) => stage.objects);
  const changed = objects.filter(({ action, held }) => action === "update" || (held && action !== "create"));
  return [...changed.map(({ id }) => id), ...plan.controllers, ...deletionsIn(plan)];
}

function deletionsIn({ pruned }: PlanReport): string[] {
  return pruned.filter(({ outcome }) => outcome === "deleted").map(({ id }) => id);
}
