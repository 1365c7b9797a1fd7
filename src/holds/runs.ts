// A hold waits for all that its run was to write. Only a run that writes at least as much may end it.
import * as z from "zod";
import { shortDigest } from "../model/digest.js";
import type { HoldState } from "./states.js";

export const holdingRunSchema = z.object({
  /** As in the run's undo. */
  restore: z.string(),
  /** What it writes. Each further part narrows that, so the scope of a wider run is a prefix. */
  scope: z.string(),
  /** It finished, and left the hold on purpose. */
  isWhole: z.boolean().optional(),
});
export type HoldingRun = z.infer<typeof holdingRunSchema>;

interface RecordedHold {
  state: HoldState;
  runs?: HoldingRun[] | undefined;
}

/** What the present run writes. */
export interface Coverage {
  readonly scope: string;
  /** The scopes that the same command had with earlier versions of its set. */
  readonly earlierScopes?: readonly string[] | undefined;
  readonly isFiltered: boolean;
  /** The restore that it undoes. */
  readonly undoes: string | undefined;
}

/** `parts` go from the widest to the narrowest. `undefined` narrows nothing. */
export function scopeOf(...parts: unknown[]): string {
  const used = parts.slice(0, parts.findLastIndex((part) => part !== undefined) + 1);
  return used.map((part) => `${part === undefined ? "" : shortDigest(JSON.stringify(part))}/`).join("");
}

/** A hold from an earlier release, or in the source of a migration, does not say what it waits for. */
export function runsOf({ runs, state }: RecordedHold): HoldingRun[] {
  return runs ?? [{ restore: "", scope: "", isWhole: state === "kept" }];
}

/** The runs that still need a hold once the present one has written everything. */
export function otherRuns(hold: RecordedHold, coverage: Coverage): HoldingRun[] {
  const { scope, earlierScopes = [], isFiltered, undoes } = coverage;
  const isCovered = (run: HoldingRun) =>
    [scope, ...earlierScopes].some((one) => run.scope.startsWith(one)) ||
    (!isFiltered && (run.scope === "" || run.restore === undoes));
  return runsOf(hold).filter((run) => !isCovered(run));
}
