// When each hold in the target begins and ends. Pure: the plan shows what these functions say, and the run does it.
import type { JsonMap } from "../json/json.js";
import { combinePatches } from "../json/merge-patch.js";
import { reachable, upsert } from "../model/collections.js";
import type { KubeObject } from "../model/object.js";
import type { ResourceType } from "../model/resource-type.js";
import type { ControllerRule, StageRule } from "../resourceset/restore-schema.js";
import { firstMatch } from "../resourceset/selector.js";
import type { Controller } from "./controllers.js";
import { SCALED_DOWN } from "./hold.js";

/** An owner that is held while its dependent is written, whether a filter passes it or not. */
export interface HeldOwner {
  readonly id: string;
  readonly version: string;
  readonly patch: JsonMap;
}

/** As much of a step of the plan as holds depend on. */
export interface PlannedWrite {
  readonly item: {
    readonly id: string;
    readonly version: string;
    readonly type: ResourceType;
    readonly skip?: string;
    readonly hold?: JsonMap | undefined;
    readonly heldOwners?: readonly HeldOwner[];
    readonly managedBy: readonly ControllerRule[];
    readonly controls: readonly ControllerRule[];
  };
  readonly action: "create" | "update" | "finish" | "unchanged" | "skip" | "fail";
  readonly live?: unknown;
  readonly stage: number;
  /** A later stage that is to release it. */
  readonly heldUntil?: number;
}

export function writes({ action }: Pick<PlannedWrite, "action">): boolean {
  return action === "create" || action === "update" || action === "finish";
}

/** The stages during which a rule's controllers are stopped. */
export interface ControllerWindow {
  readonly rule: ControllerRule;
  /** What they manage, with all that this owns: they would make anew whatever is missing of that. */
  readonly managed: readonly PlannedWrite[];
  /** `undefined` if none of that is written. */
  readonly from: number | undefined;
  readonly until: number;
}

export interface HoldSchedule {
  /** The last stage has no rule. */
  readonly stages: readonly (StageRule | undefined)[];
  /** For each object that is held while it or its dependents are written: the stage that releases it. */
  readonly heldUntil: ReadonlyMap<string, number>;
  readonly windows: readonly ControllerWindow[];
}

export interface Ownership<S> {
  ownersOf(step: S): S[];
  ownedBy(step: S): S[];
}

export function scheduleHolds<S extends PlannedWrite>(
  steps: readonly S[],
  ownership: Ownership<S>,
  rules: { stages: readonly StageRule[]; controllers: readonly ControllerRule[] },
  { recorded, prunes }: { recorded: { has(id: string): boolean }; prunes: boolean },
): HoldSchedule {
  const stages = [...rules.stages, undefined];
  const restored = steps.filter(({ item }) => !item.skip);
  const windows = rules.controllers.map((rule) => {
    const matched = rule.manages && restored.filter(({ item }) => item.managedBy.includes(rule));
    return windowOf(rule, matched ? [...reachable(matched, ownership.ownedBy)] : restored, stages.length, prunes);
  });
  return { stages, windows, heldUntil: objectHolds(restored, ownership, stages, recorded) };
}

function objectHolds<S extends PlannedWrite>(
  steps: readonly S[],
  { ownersOf }: Ownership<S>,
  stages: HoldSchedule["stages"],
  recorded: { has(id: string): boolean },
): Map<string, number> {
  const heldUntil = new Map<string, number>();
  const candidates = steps.filter(({ item }) => item.hold);
  if (candidates.length === 0) return heldUntil;
  const affected = reachable(steps.filter(writes), ownersOf);
  for (const step of candidates) {
    const isNeeded = (affected.has(step) && (writes(step) || step.live)) || recorded.has(step.item.id);
    if (isNeeded) heldUntil.set(step.item.id, step.heldUntil ?? step.stage);
  }
  // An owner stays held for the dependents that a later stage brings, unless a gate needs it running first.
  for (let later = 1; later < stages.length; later++) {
    const dependents = steps.filter(({ stage }) => stage === later);
    for (const { item, stage } of reachable(dependents, ownersOf)) {
      const isGated = stages.slice(stage, later).some((rule) => rule?.waitFor);
      const until = heldUntil.get(item.id);
      if (until !== undefined && !isGated) heldUntil.set(item.id, Math.max(until, later));
    }
  }
  return heldUntil;
}

function windowOf(
  rule: ControllerRule,
  managed: readonly PlannedWrite[],
  stages: number,
  prunes: boolean,
): ControllerWindow {
  const first = managed.filter(writes).reduce((lowest, { stage }) => Math.min(lowest, stage), stages);
  if (!rule.manages) return { rule, managed, from: first < stages || prunes ? 0 : undefined, until: stages - 1 };
  const until = managed.reduce((last, { stage }) => Math.max(last, stage), 0);
  return { rule, managed, from: first < stages ? first : undefined, until };
}

/** Whether the writing of what a controller manages has begun by this stage. */
export function isOpen({ from }: ControllerWindow, stage: number): boolean {
  return from !== undefined && stage >= from;
}

/** What one stage does about the hold on one object. */
export interface ScheduledHold<S> {
  readonly id: string;
  readonly version: string;
  /** The stage that releases it. `undefined` leaves that to whoever placed it. */
  until?: number;
  /** What to set. `undefined` if the stage only takes on the release. */
  patch?: JsonMap;
  /** The rules by which it is a controller. */
  readonly controls: Set<ControllerRule>;
  /** Set if the stage writes the object. */
  step?: S;
}

export interface StageFacts<S> {
  steps: readonly S[];
  /** The target's workloads that the rules name. */
  controllers: readonly Controller[];
  /** The IDs on record, and those of them that earlier runs left. */
  recorded: { has(id: string): boolean };
  inherited: { has(id: string): boolean };
  /** The object that a step would write. */
  read(step: S): KubeObject;
}

/** The holds that begin with a stage, or that it takes over. */
export function holdsOfStage<S extends PlannedWrite>(
  schedule: HoldSchedule,
  stage: number,
  { steps, controllers, recorded, inherited, read }: StageFacts<S>,
): ScheduledHold<S>[] {
  const holds = new Map<string, ScheduledHold<S>>();
  const add = (object: { id: string; version: string }, until?: number, patch?: JsonMap, rule?: ControllerRule) => {
    const { id, version } = object;
    const hold = upsert(holds, id, (): ScheduledHold<S> => ({ id, version, controls: new Set() }));
    if (until !== undefined) hold.until = Math.max(hold.until ?? until, until);
    if (patch) hold.patch = combinePatches(hold.patch ?? {}, patch);
    if (rule) hold.controls.add(rule);
    return hold;
  };
  const addController = (controller: Controller) => {
    const { id, rule } = controller;
    const window = schedule.windows.find((one) => one.rule === rule);
    const usual = window && stoppedUntil(window, controller, schedule.stages, stage);
    if (!window || usual === undefined) return;
    const patch = isOpen(window, stage) ? SCALED_DOWN : undefined;
    if (inherited.has(id)) add(controller, stillStoppedUntil(window, usual, stage), patch, rule);
    else if (patch) add(controller, usual, patch, rule);
  };

  controllers.forEach(addController);
  for (const step of steps) {
    const { item, action } = step;
    if (item.skip) continue;
    const until = schedule.heldUntil.get(item.id);
    if (until !== undefined) add(item, until, action === "fail" ? undefined : item.hold);
    for (const owner of item.heldOwners ?? []) {
      if (writes(step) || inherited.has(owner.id))
        add(owner, schedule.stages.length - 1, writes(step) ? owner.patch : undefined);
    }
    for (const rule of item.controls) {
      if (action !== "fail") addController({ ...item, rule, object: read(step) });
      // A new controller starts with its stage at the earliest: until then a migration can still give up.
      if (action === "create") add(item, stage, SCALED_DOWN, rule);
      else if (inherited.has(item.id)) add(item, stage, undefined, rule);
    }
    // A write must not end a hold that is in force, whatever the rules of this run.
    if (writes(step) && (recorded.has(item.id) || holds.get(item.id)?.patch)) add(item, undefined, {}).step = step;
  }
  return [...holds.values()];
}

/** The stage after which a controller that is stopped in `current` runs again, or `undefined` if it runs throughout. */
function stoppedUntil(
  window: ControllerWindow,
  { type, object }: Controller,
  stages: HoldSchedule["stages"],
  current: number,
): number | undefined {
  const needsIt = (rule: StageRule | undefined) =>
    rule?.waitFor && firstMatch([...rule.match, ...(rule.needs ?? [])], type, object);
  const gate = stages.findIndex((rule, index) => (index >= current || !window.rule.manages) && needsIt(rule));
  const until = gate < 0 ? window.until : Math.min(gate, window.until);
  return current <= until ? until : undefined;
}

/** The same for a controller that an earlier run left stopped. `usual` is the answer of `stoppedUntil`. */
function stillStoppedUntil(window: ControllerWindow, usual: number, current: number): number {
  const ahead = window.managed.filter(({ stage }) => stage >= current);
  // Not even a gate may start it on objects that lack their status.
  if (window.rule.manages && ahead.some(({ action, stage }) => action === "finish" && stage > usual))
    return window.until;
  const isPartial = ahead.some(({ live }) => live) && ahead.some((step) => writes(step) || step.action === "fail");
  return isPartial || isOpen(window, current) ? usual : current;
}
