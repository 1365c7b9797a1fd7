import fc from "fast-check";
import { Workspace } from "../workspace.js";
import type { Evidence, Violation } from "./evidence.js";
import { type History, history } from "./history.js";
import { play } from "./play.js";
import { known } from "./promises/known.js";
import { neverSilent } from "./promises/never-silent.js";
import { oneActor } from "./promises/one-actor.js";
import { RunView } from "./promises/run-view.js";
import { saved } from "./promises/saved.js";
import { shown } from "./promises/shown.js";
import { isTrue } from "./promises/true.js";
import { undone } from "./promises/undone.js";
import { RESOURCES } from "./scene.js";

const PROMISES = [
  ["Shown", shown],
  ["Saved", saved],
  ["Saved", undone],
  ["True", isTrue],
  ["Known", known],
  ["One actor", oneActor],
  ["Never silent", neverSilent],
] as const;
const MAX_SHRINK_STEPS = 250;

export interface Verdict {
  /** Each `check` starts with its promise. */
  violations: Violation[];
  /** How each run ended, as in `migrate: killed`. */
  endings: string[];
  story(): string;
}

export function historyOf(seed: number): History {
  return fc.sample(history, drawing(seed))[0] as History;
}

export async function check(drawn: History): Promise<Verdict> {
  const space = await Workspace.open({ resources: RESOURCES });
  try {
    const evidence = await play(drawn, space);
    const violations = await violationsIn(evidence);
    for (const { check, detail } of violations) evidence.story.push(() => `VIOLATION ${check}, ${detail}`);
    return {
      violations,
      endings: evidence.runs.map(
        ({ command, report, error }) => `${command}: ${report?.result ?? (error ? "error" : "killed")}`,
      ),
      story: () => evidence.story.map((line) => line()).join("\n"),
    };
  } finally {
    space.close();
  }
}

/** Tells the smallest history that fast-check finds, starting from a seed's, in which the same check fails. */
export async function shrink(seed: number, failing: string): Promise<string> {
  let steps = 0;
  let smallest = "it does not fail again";
  const passes = async (drawn: History) => {
    if (++steps > MAX_SHRINK_STEPS) return true;
    const { violations, story } = await check(drawn);
    const fails = violations.some((one) => one.check === failing);
    if (fails) smallest = story();
    return !fails;
  };
  await fc.check(fc.asyncProperty(history, passes), drawing(seed));
  return smallest;
}

/** One seed gives one history, so that a seed alone replays it. */
function drawing(seed: number) {
  return { seed, numRuns: 1, unbiased: true };
}

async function violationsIn(evidence: Evidence): Promise<Violation[]> {
  const violations: Violation[] = [];
  for (const [index, run] of evidence.runs.entries()) {
    const view = new RunView(evidence, run);
    for (const [promise, find] of PROMISES) {
      for await (const { check, detail } of find(view))
        violations.push({ check: `${promise}: ${check}`, detail: `in run ${index + 1}: ${detail}` });
    }
  }
  return violations;
}
