import type { RestoreRules } from "./restore-schema.js";

/** The stage of the objects that no named stage takes. */
export const LAST_STAGE = "rest";

const NO_RULES: RestoreRules = {
  skip: [],
  keepExisting: [],
  preserve: [],
  neverPrune: [],
  neverReplace: [],
  recreated: [],
  requires: [],
  inFlight: [],
  busy: [],
  identities: [],
  boundToUid: [],
  parkWithout: [],
  sorts: [],
  copies: [],
  moves: [],
  sensitive: [],
  patches: [],
  holds: [],
  controllers: [],
  stages: [],
  uids: [],
  generations: [],
  checksums: [],
  records: [],
  keepGeneration: [],
  tolerateDenials: [],
};

export function combineRules(all: readonly Partial<RestoreRules>[]): RestoreRules {
  const keys = Object.keys(NO_RULES) as (keyof RestoreRules)[];
  return Object.fromEntries(
    keys.map((key) => [key, all.flatMap((rules): unknown[] => rules[key] ?? [])]),
  ) as RestoreRules;
}
