import { scanBrackets } from "../json/scan.js";
import { LIMITS, overLimit } from "../model/limits.js";

/** Refuses JSON that is nested past the limit, before anything recurses into it. */
export function checkNesting(member: string, json: Buffer): void {
  if (json.length <= LIMITS.nesting) return;
  scanBrackets(json, (_, depth) => {
    if (depth >= LIMITS.nesting)
      throw overLimit(`its member ${member} is nested more than ${LIMITS.nesting} levels deep`);
  });
}
