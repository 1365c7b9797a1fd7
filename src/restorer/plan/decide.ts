import type { LiveObject, LiveObjects } from "../../collector/live-objects.js";
import type { Difference } from "../../compare/differences.js";
import { showable } from "../../compare/masking.js";
import { contentDifferences } from "../../compare/same-object.js";
import { unhold } from "../../holds/hold.js";
import { isMarkedHeld } from "../../holds/mark.js";
import type { RecordedHold } from "../../holds/record.js";
import { patchedPaths } from "../../json/merge-patch.js";
import { formatPath, type Path, startsWith } from "../../json/path.js";
import { kindRule } from "../../kinds/index.js";
import type { Discovery } from "../../model/cluster.js";
import { fieldManagersOf, isUnfinished } from "../../model/field-ownership.js";
import { API_SERVICES, CRDS, crdId, namespaceId, parseId } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import { formatList } from "../../model/words.js";
import type { RestoreRules } from "../../resourceset/restore-schema.js";
import { sensitiveFields } from "../../resourceset/sensitive.js";
import type { Destination } from "../adapt/destination.js";
import type { Item, Items } from "../prepare/item.js";
import { lostVersions, type Serving, servingFinder } from "./serving.js";
import { lacksStatus, statusFor } from "./status.js";
import type { Action, Decision } from "./step.js";
import { linkedFields, relink } from "./wanted.js";

/** What to do about an object that exists and differs. */
export type ExistingPolicy = "update" | "skip" | "fail";

/** What a plan is made from. */
export interface PlanInput {
  readonly items: Items;
  readonly live: LiveObjects;
  /** The holds that were in force in the target. */
  readonly holds: ReadonlyMap<string, RecordedHold>;
  readonly rules: RestoreRules;
  readonly destination: Destination;
  readonly existing: ExistingPolicy;
  /** An earlier run of this restore did not finish. */
  readonly isRerun: boolean;
}

type Verdict = Pick<Decision, "action" | "reason" | "differences" | "live" | "fillsPlaceholder">;

/** Stands for the UID of an object that has yet to be created. */
export const NEW_UID = "(new)";

/** The UIDs that are known before the first write. */
export function plannedUid({ items, live }: Pick<PlanInput, "items" | "live">, id: string): string | undefined {
  const present = live.get(id);
  if (present && !present.isDying) return present.uid;
  const item = items.byId.get(id);
  return item && !item.skip ? NEW_UID : undefined;
}

/** A first decision on each item, by ID, from the archive and the survey alone. */
export function decideAll(input: PlanInput, discovery: Discovery): Map<string, Decision> {
  const decisions = new Map<string, Decision>();
  const servingOf = servingFinder(input.items, decisions, input.live, discovery);
  const definesKinds = ({ resource }: Item) => resource === CRDS || resource === API_SERVICES;
  const all = [...input.items.all];
  for (const item of [...all.filter(definesKinds), ...all.filter((one) => !definesKinds(one))]) {
    const serving = servingOf(item);
    const { action, live, ...rest } = decide(item, serving, input);
    // V8 stores the fields before a spread in less room.
    decisions.set(item.id, { index: decisions.size, item, serving, action, live, ...rest });
  }
  return decisions;
}

function decide(item: Item, serving: Serving, input: PlanInput): Verdict {
  if (item.skip) return { action: "skip", reason: item.skip };
  const live = surviving(item, input.live);
  if (item.refusal) return { action: "fail", reason: item.refusal, live };
  if (item.isStandIn && (live || input.live.unreadable.has(item.id))) return { action: "unchanged", live };
  if (item.keepExisting && !live && input.live.unreadable.has(item.id))
    return { action: "skip", reason: "It cannot be read in the target" };
  if (serving.refusal) return { action: live && item.keepExisting ? "skip" : "fail", reason: serving.refusal, live };
  if (live) return { ...compareSides(item, sidesOf(live, item, input), input), live };
  const lacking = item.requires.find((id) => isMissing(id, input));
  if (!lacking) return { action: "create" };
  return {
    action: "fail",
    reason: `the target would delete it at once, since ${lacking} is neither there nor restored`,
  };
}

function isMissing(id: string, input: PlanInput): boolean {
  const { resource, name } = parseId(id);
  return !plannedUid(input, id) && !input.live.unreadable.has(id) && kindRule(resource).placeholderName !== name;
}

/** What is being deleted, or lies in something that is, will have to be made again. */
function surviving({ id, resource, namespace }: Item, live: LiveObjects): LiveObject | undefined {
  const present = live.get(id);
  if (!present || present.isDying || live.get(crdId(resource))?.isDying) return undefined;
  return namespace && live.get(namespaceId(namespace))?.isDying ? undefined : present;
}

/** The two sides of a step, comparable: the target's without its hold, the archived one with the target's UIDs. */
export interface Sides {
  live: KubeObject;
  wanted: KubeObject;
  /** A run began to write the target's object, and did not finish. */
  isUnfinished: boolean;
  /** It is held according to a record that this run does not see. */
  isHeldElsewhere: boolean;
}

export function sidesOf(present: LiveObject, item: Item, input: PlanInput): Sides {
  const live = input.live.read(present);
  const wanted = input.items.read(item);
  const hold = input.holds.get(item.id);
  relink(wanted, item.uidLinks, (id) => plannedUid(input, id));
  return {
    // What was migrated away has lived on elsewhere, so there the hold does count: the status here is out of date.
    isUnfinished: isUnfinished(live, hold && hold.state !== "migrated" ? patchedPaths(hold.held) : []),
    isHeldElsewhere: !hold && isMarkedHeld(live),
    live: unhold(live, hold),
    wanted,
  };
}

/** What is left to do for an object whose content is as archived. */
export function remainingAction(item: Item, { live, wanted, isUnfinished }: Sides, rules: RestoreRules): Action {
  if (isUnfinished) return "finish";
  const status = item.keepExisting ? undefined : statusFor({ item }, wanted, live.metadata.generation ?? 1, rules);
  return lacksStatus(live, wanted, status) ? "finish" : "unchanged";
}

/** What to do about an object that exists. The run asks again for one that has changed since the plan. */
export function compareSides(
  item: Item,
  sides: Sides,
  { rules, existing, isRerun }: Pick<PlanInput, "rules" | "existing" | "isRerun">,
): Verdict {
  const { live, wanted } = sides;
  const found = contentDifferences(item.resource, live, wanted);
  if (found.length === 0) return { action: remainingAction(item, sides, rules) };

  // An object without content has no field for kubestow to own, and so cannot be marked.
  const isBlank = isRerun && fieldManagersOf(live).length === 0;
  if ((sides.isUnfinished || isBlank) && lacksOnlyLateFields(item, sides, found)) return { action: "finish" };
  const differences = showable([live, wanted], found, sensitiveFields(rules.sensitive, item.type, live, wanted));
  const { isPlaceholder, losesNothing } = kindRule(item.resource);
  const paths = found.map(({ path }) => path);
  if ((isPlaceholder?.(live) || losesNothing?.(live, paths)) && !item.keepExisting)
    return { action: "finish", fillsPlaceholder: true };
  const verdict = onDifference(item, sides, found, existing);
  if (verdict.action !== "update" || !sides.isHeldElsewhere) return { ...verdict, differences };
  return { action: "fail", reason: "kubestow holds it, by a record that is not readable in this --state-namespace" };
}

function lacksOnlyLateFields(item: Item, { live, wanted }: Sides, found: readonly Difference[]): boolean {
  const late = lateFields(item, wanted);
  const owners = new Set(wanted.metadata.ownerReferences?.map(({ uid }) => uid));
  const hasOtherOwner = live.metadata.ownerReferences?.some(({ uid }) => !owners.has(uid));
  return !hasOtherOwner && found.every(({ path }) => late.some((field) => startsWith(path, field)));
}

/** The fields that a restore sets after the first write. */
function lateFields(item: Item, wanted: KubeObject): Path[] {
  const meanwhile = kindRule(item.resource).status?.(wanted)?.meanwhile ?? {};
  return [...linkedFields(item.uidLinks), ...patchedPaths(meanwhile)];
}

export function onDifference(
  item: Item,
  { live, wanted }: Sides,
  found: readonly Difference[],
  policy: ExistingPolicy,
): Verdict {
  if (item.keepExisting) return { action: "skip", reason: `The target keeps its own: ${item.keepExisting}` };
  if (item.isHandedOver) return { action: "skip", reason: "The target has changed it since it was handed over" };
  const lost = item.resource === CRDS ? lostVersions(live, wanted) : [];
  if (lost.length > 0) {
    return {
      action: "skip",
      reason: `The target keeps its own: it has stored objects at ${lost.join(", ")}, which the archived CRD lacks`,
    };
  }
  const refusal = policy === "update" && kindRule(item.resource).refusal?.(wanted, live);
  if (refusal) return { action: "fail", reason: refusal };
  if (policy === "update") return { action: "update" };
  return {
    action: policy,
    reason: `it exists, and differs at ${formatList(found.map(({ path }) => formatPath(path)))} (--existing ${policy})`,
  };
}
