import { formatPath } from "../json/path.js";
import type { ApiError } from "../model/cluster.js";
import type { Code } from "../model/codes.js";
import type { Journal } from "../model/events.js";
import { formatList } from "../model/words.js";
import type { Link } from "../resourceset/links.js";
import type { FollowPolicy } from "./follower.js";

/** One target, and everything that asks for it. */
export interface Need {
  link: Link;
  referrers: string[];
  /** No referrer minds if it is missing. */
  optional: boolean;
  /** Only the shape of a field points to it; no declared link does. */
  guessed: boolean;
}

/** A target that was looked up and not taken. */
export type Finding =
  | { is: "missing" }
  | { is: "unreadable"; error: ApiError }
  | { is: "excluded"; id: string; by: string }
  | { is: "left"; id: string };

/** Warns of a link that leads outside the backup, unless that is normal. */
export function reportFinding(target: string, need: Need, finding: Finding, policy: FollowPolicy, journal: Journal) {
  if (isNormal(need, finding)) return;
  const { code, message } = describeFinding(target, need, finding);
  journal[isGap(need, finding, policy) ? "gap" : "warn"](code, message, target);
}

/** Whether a restore is incomplete unless the target cluster has the object. */
export function isOwed({ optional, guessed, link }: Need, finding: Finding): boolean {
  if (finding.is === "left") return !optional || guessed || link.output;
  return finding.is === "unreadable" && !optional && link.labels === undefined;
}

function isNormal({ optional, guessed }: Need, finding: Finding): boolean {
  return finding.is === "unreadable" ? guessed : finding.is !== "left" && optional;
}

function isGap(need: Need, finding: Finding, { follow, strict }: FollowPolicy): boolean {
  if (finding.is === "missing") return false;
  if (finding.is !== "unreadable") return strict;
  if (finding.error.status !== 403) return follow || strict;
  // An account that is confined to namespaces cannot help naming cluster-scoped objects, such as the role `view`.
  return !need.optional && (strict || (follow && need.link.target.namespace !== undefined));
}

function describeFinding(target: string, need: Need, finding: Finding): { code: Code; message: string } {
  const by = `${formatList(need.referrers.sort(), 5)} (at ${formatPath(need.link.path)})`;
  if (finding.is === "missing")
    return { code: "reference-dangling", message: `${target} does not exist, but is named by ${by}` };
  if (finding.is === "unreadable") {
    return {
      code: "reference-unreadable",
      message: `${target} is named by ${by}, and cannot be read: ${finding.error.message}`,
    };
  }
  const remedy = need.guessed
    ? "declare this reference in the set, or include the object"
    : "use --follow, or include it";
  const cause = finding.is === "excluded" ? `${finding.by} excludes it` : remedy;
  return { code: "reference-left-out", message: `${target} is not in the backup, but is needed by ${by}; ${cause}` };
}
