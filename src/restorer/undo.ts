import type { Closing, Manifest } from "../archive/format.js";
import type { ObjectToArchive } from "../archive/writer.js";
import { holdSchema } from "../holds/hold.js";
import { combineRules } from "../resourceset/restore-rules.js";
import type { ResolvedSet } from "../resourceset/schema.js";
import type { Step } from "./plan/step.js";
import type { PlannedRestore } from "./planning.js";

function stepsToRun({ plan, lastStage }: PlannedRestore, action: Step["action"]): Step[] {
  return [...plan.steps.values()].filter((step) => step.action === action && step.stage <= lastStage);
}

/** How many of the target's objects the plan changes, and how many it deletes. */
export function atStake(planned: PlannedRestore): { changed: number; deleted: number } {
  const prunes = planned.lastStage === planned.plan.stages.length - 1;
  return { changed: stepsToRun(planned, "update").length, deleted: (prunes && planned.pruning?.deletions.length) || 0 };
}

/** The target's state before the plan runs: restored with `--prune`, it puts that state back. */
export function undoContent(
  planned: PlannedRestore,
  restored: Manifest,
): { set: ResolvedSet; objects: Iterable<ObjectToArchive>; closing: Closing } {
  const { situation, pruning, record } = planned;
  const earlier = [
    ...stepsToRun(planned, "update").map(({ item, live }) => ({
      id: item.id,
      type: item.type,
      identity: item,
      body: live?.body,
    })),
    ...(pruning?.deletions ?? []).map(({ id, type, address, body }) => ({ id, type, identity: address, body })),
  ];
  function* objects(): Iterable<ObjectToArchive> {
    for (const { type, identity, body } of earlier)
      yield { type, identity, bytes: situation.live.bodies.get(body as number) };
  }
  // No patches, skips or stages: the objects go back as they were.
  const { preserve, neverPrune, holds, controllers, generations } = situation.rules;
  const restore = combineRules([{ preserve, neverPrune, holds, controllers, generations }]);
  const set = { ...restored.set, include: [], dependents: [], exclude: [], restore };
  const held = earlier.flatMap(({ id }) => record.holds.get(id) ?? []).map((hold) => holdSchema.parse(hold));
  const absent = stepsToRun(planned, "create")
    .map(({ item }) => item.id)
    .filter((id) => !situation.live.unreadable.has(id));
  return {
    set,
    objects: objects(),
    closing: { result: "complete", pointInTime: false, warnings: [], leftOut: [], holds: held, absent },
  };
}
