import type { KubeObject } from "../../../model/object.js";
import type { Write } from "../../storage.js";
import type { Violation } from "../evidence.js";
import { isHeld, isOurs, isPresent } from "../fields.js";
import { CONTROLLER, WIDGETS } from "../history.js";
import { hasHoldRule } from "../scene.js";
import type { OwnWrite, RunView } from "./run-view.js";

/** No action of a migration makes an object that has a hold rule live in both clusters. */
export function* oneActor(view: RunView): Iterable<Violation> {
  const { history, run } = view;
  if (history.command !== "migrate" || !["migrate", "release"].includes(run.command)) return;
  for (const write of view.writes.filter((one) => makesLive(one) && mustActAlone(view, one.id))) {
    const check = write.side === "target" ? judgeTarget(view, write) : judgeSource(view, write);
    if (check) yield { check, detail: write.id };
  }
}

/** A controller may run in both clusters if nothing that it manages has been carried over. */
function mustActAlone({ history: { rules }, writes }: RunView, id: string): boolean {
  if (id !== CONTROLLER || rules.controller !== "manages widgets") return hasHoldRule(id, rules);
  return writes.some(({ side, resource }) => side === "target" && resource === WIDGETS);
}

function judgeTarget(view: RunView, write: OwnWrite): string | undefined {
  const cause = whatMadeLive(view, "source", write);
  if (!cause) return undefined;
  // `release` sees one cluster only: it answers for what a migration left, and not for what others did since.
  if (view.isRelease && (cause.actor === "meddler" || isForced(view, cause))) return undefined;
  if (!isOurs(cause) && view.cameAfterLastLook("source", cause, write.position)) return undefined;
  return "an object goes live in the target while it is live in the source";
}

/** To release the source is right where the target's object was live without kubestow's doing. */
function judgeSource(view: RunView, write: OwnWrite): string | undefined {
  const cause = whatMadeLive(view, "target", write);
  return cause && isOurs(cause) ? "the source is released while its object is live in the target" : undefined;
}

/** The write that made the object live on one side, if it is live there when `write` is sent to the other. */
function whatMadeLive(view: RunView, side: "source" | "target", { id, position }: OwnWrite): Write | undefined {
  const log = view.logOf(side, id, view.run.exchanges[position]?.otherRevision);
  return isLive(id, log.at(-1)?.after) ? log.findLast(makesLive) : undefined;
}

function isForced({ evidence }: RunView, { revision }: Write): boolean {
  return evidence.runs.some(
    ({ command, start, end }) => command.includes("--force") && start.source < revision && revision <= end.source,
  );
}

function makesLive({ id, before, after }: Write): boolean {
  return !isLive(id, before) && isLive(id, after);
}

function isLive(id: string, object: KubeObject | undefined): boolean {
  return isPresent(object) && !isHeld(id, object);
}
