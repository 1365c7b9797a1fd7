import type { LiveObject, LiveObjects } from "../../collector/live-objects.js";
import type { Difference } from "../../compare/differences.js";
import { showable } from "../../compare/masking.js";
import { contentDifferences } from "../../compare/same-object.js";
import { unhold } from "../../holds/hold.js";
import type { RecordedHold } from "../../holds/record.js";
import { patchedPaths } from "../../json/merge-patch.js";
import { formatPath, type Path, startsWith } from "../../json/path.js";
import { kindRule } from "../../kinds/index.js";
import { fieldManagersOf, isUnfinished } from "../../model/field-ownership.js";
import { CRDS, crdId, namespaceId } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import { formatList } from "../../model/words.js";
import type { RestoreRules } from "../../resourceset/restore-schema.js";
import type { Item, Items } from "../prepare/item.js";
import { lostVersions, type Serving } from "./serving.js";
import { lacksStatus, statusFor } from "./status.js";
import type { Action, Step } from "./step.js";
import { linkedFields, relink } from "./wanted.js";

/** What to do about an object that exists and differs. */
export type ExistingPolicy = "update" | "skip" | "fail";

export interface Situation {
  items: Items;
  live: LiveObjects;
  /** The holds that are in force in the target. */
  holds: ReadonlyMap<string, RecordedHold>;
  rules: RestoreRules;
  existing: ExistingPolicy;
}

export type Decision = Pick<Step, "action" | "reason" | "differences" | "live">;

/** Stands for the UID of an object that has yet to be created. */
export const NEW_UID = "(new)";

/** The UIDs that are known before the first write. */
export function plannedUid({ items, live }: Pick<Situation, "items" | "live">, id: string): string | undefined {
  const present = live.get(id);
  if (present && !present.isDying) return present.uid;
  const item = items.byId.get(id);
  return item && !item.skip ? NEW_UID : undefined;
}

export function decide(item: Item, serving: Serving, situation: Situation): Decision {
  if (item.skip) return { action: "skip", reason: item.skip };
  const live = surviving(item, situation.live);
  if (item.isStandIn && (live || situation.live.unreadable.has(item.id))) return { action: "unchanged", live };
  if (item.keepExisting && !live && situation.live.unreadable.has(item.id))
    return { action: "skip", reason: "It cannot be read in the target" };
  if (serving.refusal) return { action: live && item.keepExisting ? "skip" : "fail", reason: serving.refusal, live };
  return live ? { ...compareWith(live, item, situation), live } : { action: "create" };
}

/** What is being deleted, or lies in something that is, will have to be made again. */
function surviving({ id, resource, namespace }: Item, live: LiveObjects): LiveObject | undefined {
  const present = live.get(id);
  if (!present || present.isDying || live.get(crdId(resource))?.isDying) return undefined;
  return namespace && live.get(namespaceId(namespace))?.isDying ? undefined : present;
}

/** The two sides of a step, comparable: the target's without its hold, the archived one with the target's UIDs. */
export function sidesOf(present: LiveObject, item: Item, situation: Situation) {
  const [live, wanted] = [situation.live.read(present), situation.items.read(item)];
  const hold = situation.holds.get(item.id);
  // What was migrated away has lived on elsewhere, so there the hold does count: the status here is out of date.
  const isMarked = isUnfinished(live, hold && hold.state !== "migrated" ? patchedPaths(hold.held) : []);
  if (hold) unhold(live, hold);
  relink(wanted, item.uidLinks, (id) => plannedUid(situation, id));
  return { live, wanted, isMarked };
}

/** What is left to do for an object whose content is as archived. */
export function remainingAction(item: Item, sides: ReturnType<typeof sidesOf>, rules: RestoreRules): Action {
  const { live, wanted, isMarked } = sides;
  if (isMarked) return "finish";
  const status = item.keepExisting ? undefined : statusFor({ item }, wanted, live.metadata.generation ?? 1, rules);
  return lacksStatus(live, wanted, status) ? "finish" : "unchanged";
}

function compareWith(present: LiveObject, item: Item, situation: Situation): Decision {
  const sides = sidesOf(present, item, situation);
  const { live, wanted, isMarked } = sides;
  const found = contentDifferences(item.resource, live, wanted);
  if (found.length === 0) return { action: remainingAction(item, sides, situation.rules) };

  // An object without content has no field for kubestow to own, and so cannot be marked.
  const isBlank = fieldManagersOf(live).length === 0 && found.every(({ from }) => from === undefined);
  const late = lateFields(item, wanted);
  if ((isMarked || isBlank) && found.every(({ path }) => late.some((field) => startsWith(path, field))))
    return { action: "finish" };
  if (kindRule(item.resource).isPlaceholder?.(live) && !item.keepExisting) return { action: "finish" };
  return { ...onDifference(item, live, wanted, found, situation.existing), differences: showable(wanted, found) };
}

/** The fields that a restore sets after the first write. */
function lateFields(item: Item, wanted: KubeObject): Path[] {
  const meanwhile = kindRule(item.resource).status?.(wanted)?.meanwhile ?? {};
  return [...linkedFields(item.uidLinks), ...patchedPaths(meanwhile)];
}

export function onDifference(
  item: Item,
  live: KubeObject,
  wanted: KubeObject,
  found: readonly Difference[],
  policy: ExistingPolicy,
): Decision {
  if (item.keepExisting) return { action: "skip", reason: `The target keeps its own: ${item.keepExisting}` };
  const lost = item.resource === CRDS ? lostVersions(live, wanted) : [];
  if (lost.length > 0) {
    return {
      action: "skip",
      reason: `The target keeps its own: it has stored objects at ${lost.join(", ")}, which the archived CRD lacks`,
    };
  }
  if (policy === "update") return { action: "update" };
  return {
    action: policy,
    reason: `it exists, and differs at ${formatList(found.map(({ path }) => formatPath(path)))} (--existing ${policy})`,
  };
}
