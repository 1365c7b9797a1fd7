import type { Listener, Warning } from "./events.js";

/** For every operation. */
export interface RunOptions {
  /** Hears of phases, progress, warnings and outcomes as they happen. */
  onEvent?: Listener | undefined;
  /** Aborting ends the operation, after it has cleaned up. */
  signal?: AbortSignal | undefined;
}

/** What every operation returns. One that cannot go on throws a `KubestowError` instead. */
export interface Report {
  /** `incomplete`: it ran to the end, but something is missing, failed or different, and the report names each. */
  result: "complete" | "incomplete";
  warnings: Warning[];
}

/** How often each outcome occurs, after the total. */
export function countOutcomes<O extends string>(
  results: readonly { outcome: O }[],
  outcomes: readonly O[],
): Record<O | "objects", number> {
  const counts = Object.fromEntries([["objects", results.length], ...outcomes.map((outcome) => [outcome, 0])]);
  for (const { outcome } of results) counts[outcome]++;
  return counts;
}
