import type { HoldRecord } from "../../holds/record.js";
import type { Discovery } from "../../model/cluster.js";
import { durationMs } from "../../model/duration.js";
import { count, formatList } from "../../model/words.js";
import { FIRST_LATE_PHASE, type Stage, type Step } from "../plan/step.js";
import { awaitReady } from "./gate.js";
import { Holder } from "./holder.js";
import type { Workshop } from "./object-writer.js";
import { Passes } from "./passes.js";

export interface Control {
  /** The index of the last stage to run. */
  lastStage: number;
  keepHeld: boolean;
  signal: AbortSignal | undefined;
  /** Runs when a stage's objects are written and still held. Returns the reason to stop there, if there is one. */
  whileHeld?(steps: readonly Step[], isLast: boolean): Promise<string | undefined>;
  /** Set in a migration. Runs before anything is let go, or left for `release`. */
  handOver?(): Promise<void>;
}

const DEFAULT_GATE_TIMEOUT = "10m";

/** Runs a plan. Afterwards the ledger has an outcome for every step. */
export async function executePlan(
  shop: Workshop,
  record: HoldRecord,
  discovery: Discovery,
  control: Control,
): Promise<void> {
  const { plan, ledger, journal } = shop;
  const holder = new Holder(shop, record, discovery, control);
  const passes = new Passes(shop, holder.patchFor);
  let obstacle: string | undefined;
  journal.phase("restoring", plan.steps.size);
  try {
    for (const [index, stage] of plan.stages.entries()) {
      if (!obstacle && index <= control.lastStage)
        obstacle = await runStage(stage, index, { shop, holder, passes, control });
      for (const step of stage.steps.filter((one) => !ledger.resultOf(one))) {
        if (step.action === "skip") ledger.settle(step, "skipped", step.reason);
        else if (obstacle && index <= control.lastStage) ledger.settle(step, "blocked", obstacle);
        else ledger.settle(step, "skipped", `It belongs to the stage ${stage.name}, which comes after --until`);
      }
    }
    if (control.keepHeld && !obstacle) await holder.keep(control.lastStage);
  } finally {
    ledger.publish();
  }
}

interface Crew {
  shop: Workshop;
  holder: Holder;
  passes: Passes;
  control: Control;
}

/** Returns the reason why the later stages cannot run, if there is one. */
async function runStage(stage: Stage, index: number, crew: Crew): Promise<string | undefined> {
  const { shop, holder, passes, control } = crew;
  if (stage.rule) shop.journal.note(`stage ${stage.name}: ${count(stage.steps.length, "object")}`);
  const early = stage.steps.filter(({ phase }) => phase < FIRST_LATE_PHASE);
  await holder.begin(index);
  await passes.run(early);
  const objection = await control.whileHeld?.(early, index === shop.plan.stages.length - 1);
  if (objection) return objection;

  if (!control.keepHeld) await holder.release(index);
  await passes.run(stage.steps.filter(({ phase }) => phase >= FIRST_LATE_PHASE));
  if (!control.keepHeld) await holder.release(index);
  if (!stage.rule?.waitFor) return undefined;
  if (!control.keepHeld) return passGate(stage, index, crew);
  shop.journal.warn(
    "gate-skipped",
    `the stage ${stage.name} was not awaited, since --keep-held keeps it from becoming ready`,
  );
  return undefined;
}

async function passGate({ name, rule }: Stage, index: number, crew: Crew): Promise<string | undefined> {
  const { cluster, plan, ledger, journal } = crew.shop;
  const matched = [...plan.steps.values()].filter(({ item }) => item.stage === index && !item.skip);
  const broken = matched.filter(
    (step) => ledger.hasFailed(step) || (step.awaited && crew.holder.isOverdue(step.item.id, index)),
  );
  if (broken.length > 0) {
    const reason = `the stage ${name} is not whole: ${formatList(broken.map(({ item }) => item.id))} failed or is still held`;
    journal.gap("gate-failed", reason);
    return reason;
  }

  const awaited = matched.filter(({ awaited }) => awaited).map(({ item }) => item);
  const timeout = rule?.timeout ?? DEFAULT_GATE_TIMEOUT;
  if (awaited.length > 0)
    journal.note(`stage ${name}: waiting up to ${timeout} for ${formatList(awaited.map(({ id }) => id))}`);
  const unready = await awaitReady(cluster, awaited, durationMs(timeout));
  for (const [{ id }, reason] of unready)
    journal.gap("gate-timeout", `stage ${name}: ${id} is not ready after ${timeout}: ${reason}`, id);
  return unready.size > 0 ? `the stage ${name} did not become ready` : undefined;
}
