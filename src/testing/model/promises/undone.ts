import { listAt } from "../../../json/path.js";
import { reachable } from "../../../model/collections.js";
import { CRDS, namespaceId } from "../../../model/id.js";
import type { KubeObject } from "../../../model/object.js";
import type { Write } from "../../storage.js";
import type { Exchange, Violation } from "../evidence.js";
import {
  CONTENT,
  describe,
  FIELDS,
  type Field,
  fieldOf,
  fieldsSetBy,
  hasArrived,
  isDeletion,
  isOurs,
  isPresent,
} from "../fields.js";
import { isMadeByCluster } from "../scene.js";
import { RunView } from "./run-view.js";

/** The other half of "Saved": the undo puts back what the restore replaced, and removes only what it created. */
export function* undone(view: RunView): Iterable<Violation> {
  if (view.run.command !== "undo") return;
  const restores = view.evidence.runs.filter(({ command }) => command === view.history.command);
  // Neither run could put on record what it had created.
  const wasKilled = restores.some(
    ({ faults, warnings }) => faults.includes("kill") || warnings.includes("undo-not-closed"),
  );
  for (const write of view.writes.filter(isDeletion)) {
    const creation = view.creationOf("target", write);
    const isOthers = creation && !isOurs(creation) && !isAdopted(view, write);
    if (isOthers && !wasKilled && !view.isInPruneWindow(write))
      yield { check: "the undo deletes what somebody else created", detail: write.id };
  }
  if (view.run.report?.result !== "complete") return;
  const written = restores
    .map((run) => new RunView(view.evidence, run))
    .flatMap((restore) => restore.writes.map((write) => ({ restore, write })))
    .filter(({ write }) => write.side === "target" && changesContent(write));
  for (const [id, { restore, write }] of new Map(written.map((last) => [last.write.id, last])))
    if (!restore.isInPruneWindow(write)) yield* judge(view, id, write);
}

/** A dependent that the plan shows, or an equal object that was there when the restore sent its own. */
function isAdopted(view: RunView, write: Write): boolean {
  const { revision = 0 } = view.creationOf("target", write) ?? {};
  const isLaterCreate = ({ side, request, revision: at }: Exchange) =>
    side === "target" && request.verb === "create" && request.id === write.id && at >= revision - 1;
  return Boolean(write.cause) || view.evidence.runs.some(({ exchanges }) => exchanges.some(isLaterCreate));
}

function changesContent(write: Write): boolean {
  return fieldsSetBy(write, CONTENT).length > 0 && (!write.cause || isDeletion(write));
}

/** `last` is the restore's last write to the object. */
function* judge(view: RunView, id: string, last: Write): Iterable<Violation> {
  const log = view.logOf("target", id);
  const others = log.filter((write) => !isOurs(write) && fieldsSetBy(write).length > 0);
  const live = view.objectAt("target", id);
  const wasDeletedByOthers = others.some(isDeletion);
  if (others.some(({ revision }) => revision > last.revision) || wasDeletedByOthers) return;
  if (log[0] && isOurs(log[0])) {
    if (isPresent(live) && !mustStay(view).has(id))
      yield { check: "the undo leaves what the restore created", detail: id };
    return;
  }
  const earlier = (field: Field) =>
    fieldOf(id, others.findLast((write) => fieldsSetBy(write, [field]).length > 0)?.after, field);
  const wrong = comparedFields(view).filter((field) => !hasArrived(field, earlier(field), fieldOf(id, live, field)));
  if (isPresent(live) && wrong.length === 0) return;
  const expected = wrong.map((field) => `${field}=${earlier(field)}`).join(" ");
  yield {
    check: "the undo does not bring the earlier value back",
    detail: `${id} is ${describe(id, live)}, not ${expected}`,
  };
}

/** An owner that somebody has deleted cannot be linked again. */
function comparedFields({ evidence }: RunView): readonly Field[] {
  const hasLosses = evidence.space.target.log.some((write) => isDeletion(write) && !isOurs(write));
  return hasLosses ? FIELDS.filter((field) => field !== "owners") : FIELDS;
}

/** CRDs, protected objects with what they own, and whatever owns or contains those or somebody else's objects. */
function mustStay(view: RunView): Set<string> {
  const objects = view.evidence.space.target.api.storage.all(view.run.end.target);
  const ids = [...objects.keys()].filter((id) => !isMadeByCluster(id));
  const metadataOf = (id: string) => (objects.get(id) as KubeObject).metadata;
  const owns = (owner: string, id: string) =>
    metadataOf(id).ownerReferences?.some(({ uid }) => uid === metadataOf(owner).uid);
  const isProtected = (id: string) =>
    (view.history.rules.protection && fieldOf(id, objects.get(id), "protected")) ||
    (view.history.command === "migrate" && listAt(metadataOf(id), "finalizers").length > 0);
  const kept = reachable(ids.filter(isProtected), (owner) => ids.filter((id) => owns(owner, id)));
  const isOthers = (id: string) =>
    id.startsWith(CRDS) || view.logOf("target", id).some((write) => !isOurs(write) && fieldsSetBy(write).length > 0);
  const above = (id: string) =>
    ids.filter((other) => owns(other, id) || other === namespaceId(metadataOf(id).namespace ?? ""));
  return new Set(reachable([...kept, ...ids.filter(isOthers)], above));
}
