import type { LiveObject } from "../../collector/live-objects.js";
import type { Coverage } from "../../holds/runs.js";
import type { HoldSchedule, PlannedWrite } from "../../holds/schedule.js";
import type { FieldDifference, PlanReport } from "../../model/events.js";
import type { Failure } from "../../model/failure.js";
import type { PrunePlan } from "../../prune/plan.js";
import type { StageRule } from "../../resourceset/restore-schema.js";
import type { Item } from "../prepare/item.js";
import type { Edge } from "./order.js";
import type { Serving } from "./serving.js";

export { writes } from "../../holds/schedule.js";

/** `finish` completes what an earlier run began, or fills a placeholder: nothing of the target's own is lost. */
export type Action = PlannedWrite["action"];

/** The order within a stage. Holds are released before `aggregation`. */
export const PHASES = ["data", "pod", "limit", "workload", "exceeded limit", "aggregation", "admission"] as const;
export type Phase = (typeof PHASES)[number];

/** What will happen to one object. */
export interface Decision {
  /** Counts up from 0. A list by this takes a fifth of the memory of a Map. */
  readonly index: number;
  readonly item: Item;
  readonly serving: Readonly<Serving>;
  readonly action: Action;
  readonly reason?: string | undefined;
  readonly live?: LiveObject | undefined;
  readonly differences?: readonly FieldDifference[] | undefined;
  readonly fillsPlaceholder?: boolean;
  /** The write is expected to fail like this, but will be tried. */
  readonly predictedFailure?: Failure;
}

/** By ID. */
export type Decisions = ReadonlyMap<string, Decision>;

/** What a closer look has shown about one decision. */
export type Finding = { readonly id: string } & Partial<Omit<Decision, "index" | "item">>;

export function withFindings(decisions: Decisions, findings: readonly Finding[]): Decisions {
  if (findings.length === 0) return decisions;
  const revised = new Map(decisions);
  for (const { id, ...found } of findings) revised.set(id, { ...(revised.get(id) as Decision), ...found });
  return revised;
}

export interface Dependency<T = Step> extends Readonly<Edge<T>> {
  /** If `on` fails, this one is not tried. */
  readonly blocks: boolean;
}

/** A decision, with its place in the order. */
export interface Step extends Decision {
  /** Only steps that come earlier in the plan. */
  readonly after: readonly Dependency[];
  readonly stage: number;
  readonly heldUntil?: number;
  readonly phase: number;
  /** The condition for which its stage's gate waits. */
  readonly awaited?: string | undefined;
}

/** Whether the plan leaves the archived object in the target, be it written or already there. */
export function isRestored({ action, stage }: Step, { lastStage }: Pick<Plan, "lastStage">): boolean {
  return action !== "skip" && action !== "fail" && stage <= lastStage;
}

export interface Stage {
  readonly name: string;
  readonly rule: StageRule | undefined;
  /** Dependencies first. */
  readonly steps: readonly Step[];
}

/**
 * - `hold`: the stage's holds begin.
 * - `write`: these steps are carried out.
 * - `prune`: the deletions.
 * - `compare`: a migration compares the target with the archive, and the archive with the source.
 * - `release`: the holds that are due end; `keep` leaves them for `kubestow release` instead.
 * - `reclaim`: volumes get their saved policy.
 * - `gate`: waits for the stage to become ready.
 */
export type Task =
  | { readonly type: "hold" | "prune" | "release" | "keep" | "reclaim" | "gate"; readonly stage: number }
  | { readonly type: "write" | "compare"; readonly stage: number; readonly steps: readonly Step[] };

export interface Pause {
  readonly id: string;
  readonly uid: string | undefined;
  readonly isController: boolean;
  /** The object does not have the held values yet. */
  readonly isChange: boolean;
}

/** All that a restore will do. The dry run, the question to the user, the undo and the run read this one value. */
export interface Plan {
  /** By ID. */
  readonly steps: ReadonlyMap<string, Step>;
  readonly stages: readonly Stage[];
  /** The index of the last stage to run. */
  readonly lastStage: number;
  readonly tasks: readonly Task[];
  readonly schedule: HoldSchedule;
  readonly coverage: Coverage;
  readonly corrections?: PlanReport["corrections"];
  readonly contexts: PlanReport["contexts"];
  /** The IDs of what takes over a disk, a machine or a cloud resource from a cluster that may still be using it. */
  readonly takeovers: readonly string[];
  /** The holds on objects that the target has. */
  readonly pauses: readonly Pause[];
  /** The IDs of what is written while its controller may run, since the user may not look for that. */
  readonly unguarded: readonly string[];
  /** The IDs of further holds to end: those of an undone restore, and those on Jobs that have finished elsewhere. */
  readonly releases: readonly string[];
  readonly pruning: PrunePlan | undefined;
}
