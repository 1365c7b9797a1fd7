import type { Archive } from "../../archive/archive.js";
import { masked } from "../../compare/masking.js";
import { holdsOfStage } from "../../holds/schedule.js";
import type { JsonMap } from "../../json/json.js";
import { combinePatches } from "../../json/merge-patch.js";
import type { ObjectResult } from "../../model/events.js";
import type { KubeObject } from "../../model/object.js";
import { sensitiveFields } from "../../resourceset/sensitive.js";
import { type PlanInput, plannedUid } from "../plan/decide.js";
import { type Plan, type Step, writes } from "../plan/step.js";
import { Draft } from "./draft.js";

interface Planned {
  plan: Plan;
  input: PlanInput;
  archive: Archive;
}

/** The results of a dry run, each with the body that the run would send, if it would send one. */
export function withBodies(results: readonly ObjectResult[], planned: Planned): ObjectResult[] {
  const holds = heldValues(planned);
  return results.map((result) => {
    const step = planned.plan.steps.get(result.id);
    const isSent = step && writes(step) && result.outcome !== "skipped" && result.outcome !== "blocked";
    return isSent ? { ...result, body: shownBody(step, holds.get(step), planned) } : result;
  });
}

function heldValues({ plan, input: { items, holds } }: Planned): Map<Step | undefined, JsonMap | undefined> {
  const facts = { controllers: [], recorded: holds, inherited: holds, read: ({ item }: Step) => items.read(item) };
  const scheduled = plan.stages.flatMap(({ steps }, index) => holdsOfStage(plan.schedule, index, { ...facts, steps }));
  return new Map(
    scheduled.map(({ id, step, patch }) => [step, combinePatches(holds.get(id)?.held ?? {}, patch ?? {})]),
  );
}

function shownBody(step: Step, hold: JsonMap | undefined, { input, archive }: Planned): KubeObject {
  const { item } = step;
  const live = step.live && input.live.read(step.live);
  const draft = new Draft(step, input, (id) => plannedUid(input, id));
  const { body } = draft.body(live, [], hold);
  const status = draft.status((live?.metadata.generation ?? 0) + 1);
  // A rule may match only the archived object, as by its namespace.
  const entry = archive.objects.entries.get(item.origin ?? item.id);
  const versions = [draft.wanted, live, entry && archive.objects.read(entry)].filter((one) => one !== undefined);
  return masked(status ? { ...body, status } : body, sensitiveFields(input.rules.sensitive, item.type, ...versions));
}
