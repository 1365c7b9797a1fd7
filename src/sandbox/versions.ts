import { UsageError } from "../model/errors.js";

/** The patch release that is downloaded for each Kubernetes 1.x minor. */
const PATCHES: Record<number, number> = { 29: 4, 30: 3, 31: 4, 32: 3, 33: 4, 34: 3 };
const MINORS = Object.keys(PATCHES).map(Number);

export const DEFAULT_VERSION = "1.34";
const VERSIONS = MINORS.map((minor) => `1.${minor}`);
export const ETCD_RELEASE = "v3.5.21";

export interface Release {
  minor: number;
  /** Such as `v1.34.3`. */
  tag: string;
}

/** Reads `1.31`, `v1.31.4` and what distributions report, such as `v1.31.4+rke2r1`. */
export function minorOf(version: string): number {
  const minor = /^v?1\.(\d+)(?:$|[.+-])/.exec(version.trim())?.[1];
  if (minor === undefined) {
    throw new UsageError("sandbox-version", `${JSON.stringify(version)} is not a Kubernetes version`, {
      hint: `use one of ${VERSIONS.join(", ")}`,
    });
  }
  return Number(minor);
}

export function nearestRelease(version: string = DEFAULT_VERSION): Release {
  const minor = Math.min(Math.max(minorOf(version), Math.min(...MINORS)), Math.max(...MINORS));
  return { minor, tag: `v1.${minor}.${PATCHES[minor]}` };
}
