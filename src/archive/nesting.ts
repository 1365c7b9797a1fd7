import { LIMITS } from "../model/limits.js";
import { overLimit } from "./tar.js";

const [QUOTE, BACKSLASH, OPEN_MAP, CLOSE_MAP, OPEN_LIST, CLOSE_LIST] = [...Buffer.from('"\\{}[]')];

/** Refuses JSON that is nested past the limit, before anything recurses into it. */
export function checkNesting(member: string, json: Buffer): void {
  if (json.length <= LIMITS.nesting) return;
  let depth = 0;
  let inString = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    if (byte === QUOTE) inString = !inString;
    else if (inString) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === CLOSE_MAP || byte === CLOSE_LIST) depth--;
    else if ((byte === OPEN_MAP || byte === OPEN_LIST) && ++depth > LIMITS.nesting) {
      throw overLimit(`its member ${member} is nested more than ${LIMITS.nesting} levels deep`);
    }
  }
}
