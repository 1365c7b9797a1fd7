import type { LiveObject } from "../../collector/live-objects.js";
import type { Path } from "../../json/path.js";
import type { FieldDifference } from "../../model/events.js";
import type { ControllerRule, StageRule } from "../../resourceset/restore-schema.js";
import type { Item } from "../prepare/item.js";
import type { Edge } from "./order.js";

/** `finish` completes what an earlier run began, or fills a placeholder: nothing of the target's own is lost. */
export type Action = "create" | "update" | "finish" | "unchanged" | "skip" | "fail";

/** The order within a stage. Holds are released before `aggregation`. */
export const PHASES = ["data", "pod", "limit", "workload", "exceeded limit", "aggregation", "admission"] as const;
export type Phase = (typeof PHASES)[number];
export const FIRST_LATE_PHASE = PHASES.indexOf("aggregation");

export interface Dependency extends Edge<Step> {
  /** If `on` fails, this one is not tried. */
  blocks: boolean;
}

/** What will happen to one object. */
export interface Step {
  item: Item;
  action: Action;
  reason?: string;
  /** The write is expected to fail for this reason, but will be tried. */
  predictedFailure?: string;
  live?: LiveObject | undefined;
  differences?: FieldDifference[];
  /** The archived fields that an otherwise unchanged object lacks, and that the target would drop again. */
  dropped?: Path[];
  /** In the target, status is written apart from the object. */
  hasStatus: boolean;
  /** Only steps that come earlier in the plan. */
  after: readonly Dependency[];
  stage: number;
  phase: number;
  /** Its stage's gate waits for it. */
  awaited?: boolean;
  /** Set if it is held while it or its dependents are written: the stage that releases it. */
  heldUntil?: number;
}

export interface Stage {
  name: string;
  rule: StageRule | undefined;
  /** Dependencies first. */
  steps: Step[];
}

/** The stages during which a rule's controllers are stopped. */
export interface ControllerWindow {
  rule: ControllerRule;
  /** `undefined` if nothing that they manage is written. */
  from: number | undefined;
  until: number;
}

export interface Plan {
  /** By ID. */
  steps: Map<string, Step>;
  stages: Stage[];
  controllers: ControllerWindow[];
}

export function writes({ action }: Step): boolean {
  return action === "create" || action === "update" || action === "finish";
}
