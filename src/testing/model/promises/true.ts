import type { KubeObject } from "../../../model/object.js";
import type { Report, Violation } from "../evidence.js";
import { CONTENT, describe, fieldOf, fieldsSetBy, hasArrived, isDeletion, isOurs, isPresent } from "../fields.js";
import { idAt } from "../history.js";
import { isSelected } from "../scene.js";
import type { RunView } from "./run-view.js";

const ARRIVED = ["created", "updated", "unchanged"];
/** Links to owners that the archive lacks or skips are dropped by design. */
const COMPARED = CONTENT.filter((field) => field !== "owners");

/** `created`, `updated` and `deleted` hold when the run ends, and `complete` means that all of them do. */
export function* isTrue(view: RunView): Iterable<Violation> {
  const { report, command } = view.run;
  if (!report || report.plan || view.isRelease) return;
  for (const { id, outcome } of report.objects) {
    const check = judgeOutcome(view, id, outcome);
    if (check)
      yield { check, detail: `${id} is reported ${outcome}, and is ${describe(id, view.objectAt("target", id))}` };
  }
  yield* judgePruned(view, report);
  yield* judgeDryRun(view, report);
  if (report.result !== "complete") return;
  const failed = [...report.objects, ...(report.pruned ?? [])].find(({ outcome }) =>
    ["failed", "blocked"].includes(outcome),
  );
  if (failed) yield { check: "a run with a failure is complete", detail: failed.id };
  if (command !== "undo" && !view.run.attempt.until) yield* judgeContent(view, report);
}

function judgeOutcome(view: RunView, id: string, outcome: string): string | undefined {
  const own = view.writes.filter((write) => write.side === "target" && write.id === id && !write.cause);
  const isChanged = own.some((write) => write.before && fieldsSetBy(write, CONTENT).length > 0);
  const last = view.logOf("target", id).findLast((write) => !write.before || isDeletion(write));
  if (outcome === "unchanged" && isChanged) return "an object that was changed is reported unchanged";
  if (outcome !== "created" && outcome !== "updated") return undefined;
  if (!isPresent(view.objectAt("target", id)) && !view.cameAfterLastLook("target", last))
    return "a restored object is gone";
  const isCreated = view.logOf("target", id).some((write) => !write.before && view.isOfSeries(write));
  return outcome === "created" && isChanged && !isCreated
    ? "an object that was replaced is reported created"
    : undefined;
}

function* judgePruned(view: RunView, { pruned = [] }: Report): Iterable<Violation> {
  for (const { id } of pruned.filter(({ outcome }) => outcome === "deleted")) {
    const creation = view.logOf("target", id).findLast(({ before }) => !before);
    if (view.objectAt("target", id) && !view.cameAfterLastLook("target", creation))
      yield { check: "an object that is reported deleted is still there", detail: id };
  }
  for (const write of view.writes.filter(isDeletion)) {
    const isReported = pruned.some(({ id, outcome }) => id === write.id && outcome !== "kept");
    if (!isReported && !view.isInPruneWindow(write)) yield { check: "a deletion is not reported", detail: write.id };
  }
}

/** After a complete run, the target has what the source had: at the backup or, in a migration, at the end. */
function* judgeContent(view: RunView, report: Report): Iterable<Violation> {
  const { evidence, run, history } = view;
  const isMigration = run.command === "migrate";
  const wanted = isMigration ? evidence.space.source.api.storage.all(run.end.source) : evidence.backedUp;
  const outcomes = new Map(report.objects.map(({ id, outcome }) => [id, outcome]));
  const check = isMigration
    ? "a complete migration leaves the target unlike the source"
    : "a complete restore leaves the target unlike the archive";
  for (const id of [...new Set([...wanted.keys(), ...outcomes.keys()])].filter(isSelected)) {
    const outcome = outcomes.get(id);
    const isSkipped = outcome
      ? !ARRIVED.includes(outcome)
      : history.rules.skipsConfigMaps && id.startsWith("configmaps/");
    if (isSkipped || (!outcome && history.unlisted && !isMigration) || isExcused(view, id)) continue;
    const [expected, live] = [wanted.get(id), view.objectAt("target", id)];
    if (expected && !isPresent(expected)) continue;
    if (isPresent(live) !== isPresent(expected) || differs(view, id, expected, live))
      yield { check, detail: `${id} is ${describe(id, live)}, not ${describe(id, expected)}` };
  }
}

/** Others changed it in the target, or changed it in the source after the last comparison. */
function isExcused(view: RunView, id: string): boolean {
  if (view.othersWrites("target", id).some((write) => fieldsSetBy(write).length > 0)) return true;
  return view.othersWrites("source", id).some((write) => view.cameAfterLastLook("source", write));
}

function differs(view: RunView, id: string, expected: KubeObject | undefined, live: KubeObject | undefined): boolean {
  if (!COMPARED.every((field) => hasArrived(field, fieldOf(id, expected, field), fieldOf(id, live, field))))
    return true;
  const pauses = view.logOf("source", id).filter((write) => !isOurs(write) && fieldsSetBy(write, ["pause"]).length > 0);
  return !view.history.keepHeld && fieldOf(id, live, "pause") !== fieldOf(id, pauses.at(-1)?.after, "pause");
}

function* judgeDryRun(view: RunView, report: Report): Iterable<Violation> {
  const forecast = view.run.dryRun?.report;
  if (!forecast || !isForeseeable(view) || (view.run.command === "migrate" && forecast.result !== "complete")) return;
  const outcomesOf = ({ objects, pruned = [] }: Report) =>
    new Map([...objects, ...pruned].map(({ id, outcome }) => [id, outcome]));
  const [expected, real] = [outcomesOf(forecast), outcomesOf(report)];
  for (const id of new Set([...expected.keys(), ...real.keys()])) {
    if (expected.get(id) === real.get(id)) continue;
    yield {
      check: "the dry run and the real run disagree",
      detail: `${id}: ${expected.get(id)}, then ${real.get(id)}`,
    };
  }
}

/** A dry run cannot foresee others, faults, gates, finalizers, or a webhook's answer to anything but an update. */
function isForeseeable({ run, history, evidence }: RunView): boolean {
  const during = (side: "source" | "target") => evidence.space[side].log.slice(run.start[side], run.end[side]);
  const isMeddled = [...during("source"), ...during("target")].some(({ actor }) => actor === "meddler");
  const isStuck = evidence.space.target.log.some(
    ({ after }) => after?.metadata.deletionTimestamp && after.metadata.finalizers,
  );
  if (isMeddled || isStuck || run.faults.length > 0 || history.rules.stage?.includes("gate")) return false;
  if (run.attempt.denied === undefined) return true;
  const denied = idAt(history, run.attempt.denied);
  return run.dryRun?.exchanges.some(({ request }) => request.id === denied && request.options?.dryRun) === true;
}
