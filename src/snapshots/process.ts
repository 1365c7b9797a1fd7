import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { kill, pid } from "node:process";
import { shortDigest } from "../model/digest.js";
import { codeOf } from "../model/errors.js";

/** The same for processes that see each other's IDs. Only Linux can tell. */
function machine(): string | undefined {
  try {
    return shortDigest(
      [hostname(), readFileSync("/proc/sys/kernel/random/boot_id"), readlinkSync("/proc/self/ns/pid")].join(),
    );
  } catch {
    return undefined;
  }
}

/** Names this process, for `hasEnded`. */
export function thisProcess(): string | undefined {
  const here = machine();
  return here && `${here}/${pid}`;
}

/** False also where it cannot be known, as for a process on another machine or in another pod. */
export function hasEnded(process: string | undefined): boolean {
  const [, place, id] = /^(\w+)\/([1-9]\d*)$/.exec(process ?? "") ?? [];
  if (!place || place !== machine()) return false;
  try {
    // The signal 0 only asks whether it exists.
    kill(Number(id), 0);
    return false;
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
