import { KubestowError } from "../../../model/errors.js";
import type { Write } from "../../storage.js";
import type { Run, Violation } from "../evidence.js";
import { CONTENT, fieldsSetBy, isHeld, isOurs, isPresent } from "../fields.js";
import type { Side } from "../history.js";
import { hasHoldRule } from "../scene.js";
import { ownWrites, type RunView } from "./run-view.js";

const UNDO_RECORD = "configmaps/kube-system/kubestow-undo";

/** However a run ends, it says what it left held and how to undo it. Where it cannot, the cluster's record does. */
export function* neverSilent(view: RunView): Iterable<Violation> {
  const { error } = view.run;
  if (error && !(error instanceof KubestowError)) yield { check: "a run crashes", detail: `${error.stack}` };
  yield* judgeHolds(view, "source");
  yield* judgeHolds(view, "target");
  const check = view.isRelease ? undefined : judgeUndo(view);
  if (check) yield { check, detail: view.run.command };
}

function* judgeHolds(view: RunView, side: Side): Iterable<Violation> {
  const { report, error, recordedHolds, start, command } = view.run;
  const ending = report ?? error;
  const told = (side === "source" ? ending?.heldInSource : ending?.held) ?? [];
  const reportsOnSide = side === "target" || command === "migrate";
  for (const { id, revision } of holdsInForce(view, side)) {
    if (!recordedHolds[side].includes(id)) yield { check: "a hold is in no record", detail: `${id} in the ${side}` };
    // A run that stops early answers only for its own holds.
    const mustTell = report && !report.plan ? reportsOnSide : ending !== undefined && revision > start[side];
    if (mustTell && !view.isRelease && !told.includes(id))
      yield { check: `a run does not say what it left held in the ${side}`, detail: id };
  }
}

/** The writes by which kubestow paused what is still paused. What anybody ever paused on purpose is left out. */
function holdsInForce(view: RunView, side: Side): Write[] {
  const { space } = view.evidence;
  const isOnPurpose = (write: Write) =>
    !isOurs(write) && isHeld(write.id, write.after) && !isHeld(write.id, write.before);
  const paused = new Set([...space.source.log, ...space.target.log].filter(isOnPurpose).map(({ id }) => id));
  return [...space[side].api.storage.all(view.run.end[side])]
    .filter(
      ([id, object]) =>
        isPresent(object) && isHeld(id, object) && hasHoldRule(id, view.history.rules) && !paused.has(id),
    )
    .flatMap(([id]) => view.lastToSet(side, id, "pause") ?? []);
}

function judgeUndo(view: RunView): string | undefined {
  const { run, series } = view;
  const ending = run.report ?? run.error;
  if (ending) {
    if (ending.undo) return undefined;
    if (changesTarget(run)) return "a run that wrote names no undo";
    return run.report && !run.report.plan && series.some(isUnheard)
      ? "the next run does not name the undo of a killed one"
      : undefined;
  }
  if (!changesTarget(run) || view.objectAt("target", UNDO_RECORD)) return undefined;
  // A user who is refused the ConfigMap has the record in the state folder instead.
  if (run.undo && series.some(({ faults }) => faults.includes("refuse"))) return undefined;
  const hasFinished = run.undo !== undefined && view.logOf("target", UNDO_RECORD).length > 0;
  return hasFinished ? undefined : "a killed run leaves no record of its undo";
}

/** Killed before it had finished: a run that has removed its record has nothing left to hand on. */
function isUnheard(run: Run): boolean {
  const removedRecord = run.exchanges.some(
    ({ request, isAnswered }) => isAnswered && request.verb === "delete" && request.id === UNDO_RECORD,
  );
  return run.faults.includes("kill") && changesTarget(run) && !removedRecord;
}

function changesTarget(run: Run): boolean {
  return ownWrites(run).some((write) => write.side === "target" && fieldsSetBy(write, CONTENT).length > 0);
}
