import type { Report } from "../../model/report.js";
import { count } from "../../model/words.js";
import type { Line } from "./terminal.js";

/** The last line of a summary. */
export function verdict(what: string, { result, warnings }: Report, details: string): Line {
  const text = `${what} ${result}: ${details}${warnings.length > 0 ? `; ${count(warnings.length, "warning")}` : ""}`;
  return { text, tone: result === "complete" ? "green" : "red" };
}

/** `3 objects (2 created, 1 failed)` */
export function tally({ objects, ...outcomes }: Record<string, number>): string {
  const parts = Object.entries(outcomes)
    .filter(([, number]) => number > 0)
    .map(([outcome, number]) => `${number} ${outcome}`);
  return `${count(objects ?? 0, "object")}${parts.length > 0 ? ` (${parts.join(", ")})` : ""}`;
}
