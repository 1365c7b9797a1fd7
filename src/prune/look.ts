import type { BodyStore } from "../archive/body-store.js";
import { isComputedGroup } from "../collector/listings.js";
import { Snapshot } from "../collector/snapshot.js";
import { isBuiltin } from "../model/builtin-types.js";
import { type Cluster, hasStatus, UNREADABLE } from "../model/cluster.js";
import { Journal } from "../model/events.js";
import { API_SERVICES, formatId, NAMESPACES } from "../model/id.js";
import { groupOf, versionOf } from "../model/object.js";
import { loadManagers } from "../resourceset/managers.js";
import { type PruneCandidate, takeCensus } from "./census.js";
import type { PruneScope } from "./extras.js";
import { findPreserved, type Pruner } from "./preserved.js";

/** The target at one moment. */
export interface Look {
  candidates: PruneCandidate[];
  pruners: Pruner[];
  /** Why a part of the target could not be listed. */
  unreadable: string | undefined;
  /** The API versions that are down, as `group/version`. */
  unavailable: string[];
}

export async function look(cluster: Cluster, scope: PruneScope, bodies?: BodyStore): Promise<Look> {
  const journal = new Journal();
  const snapshot = await Snapshot.open(cluster, new Journal());
  const { types, unavailableVersions } = snapshot.discovery;
  const candidates = await takeCensus(snapshot, scope, bodies, journal);
  const { preserve, neverPrune } = scope.rules;
  const { managers } = await loadManagers();
  const preserved = await findPreserved(snapshot, [...preserve, ...neverPrune], managers, journal).catch((error) => {
    if (!hasStatus(error, ...UNREADABLE)) throw error;
    journal.gap("unreadable", error.message);
  });
  if (!snapshot.crds && types.all.some(({ resource }) => !isBuiltin(resource)))
    journal.gap("unreadable", "CRDs cannot be listed");
  const gap = journal.warnings.find(({ code }) => ["forbidden", "unreadable", "owner-unreadable"].includes(code));
  return { candidates, pruners: preserved?.pruners ?? [], unreadable: gap?.message, unavailable: unavailableVersions };
}

export function apiServiceOf(apiVersion: string): string {
  return formatId({ resource: API_SERVICES, name: `${versionOf(apiVersion)}.${groupOf(apiVersion)}` });
}

/**
 * Why an object cannot be deleted while these APIs are down: their objects may be in it, or owned by it. An API whose
 * APIService goes first is out of the garbage collector's reach.
 */
export function blindnessFinder(unavailable: readonly string[], isDeleted: (id: string) => boolean) {
  const down = unavailable.filter((apiVersion) => !isDeleted(apiServiceOf(apiVersion)));
  const storing = down.filter((apiVersion) => !isComputedGroup(groupOf(apiVersion)));
  return ({ type }: PruneCandidate): string | undefined => {
    // A Namespace would also be stuck in deletion until the API is back.
    const [apiVersion] = type.resource === NAMESPACES ? down : storing;
    return apiVersion && `the API ${apiVersion} does not answer, so what a deletion would take along cannot be seen`;
  };
}
