import { append, reachable, upsert } from "../model/collections.js";
import { NAMESPACES } from "../model/id.js";
import type { PruneCandidate } from "./census.js";
import type { Pruner } from "./preserved.js";

/** For each extra: the reason to keep it, or `undefined` to delete it. */
export function verdicts(
  residents: readonly PruneCandidate[],
  restored: (id: string) => boolean,
  pruners: readonly Pruner[],
): Map<PruneCandidate, string | undefined> {
  const byUid = new Map(residents.map((resident) => [resident.uid, resident]));
  const byId = new Map(residents.map((resident) => [resident.id, resident]));
  const owned = new Map<PruneCandidate, PruneCandidate[]>();
  const owners = (resident: PruneCandidate) => resident.ownerUids.flatMap((uid) => byUid.get(uid) ?? []);
  for (const resident of residents) for (const owner of owners(resident)) append(owned, owner, resident);

  const kept = new Map<PruneCandidate, string>();
  const spread = (from: PruneCandidate, next: (one: PruneCandidate) => PruneCandidate[], reason: string) => {
    for (const other of reachable(next(from), (one) => (kept.has(one) ? [] : next(one))))
      if (!kept.has(other)) kept.set(other, reason);
  };
  const extras = residents.filter(({ body }) => body !== undefined);
  const partsOf = (one: PruneCandidate) => [
    ...(owned.get(one) ?? []),
    ...(one.refersTo ?? []).flatMap((id) => byId.get(id) ?? []),
  ];
  for (const extra of extras.filter(({ protection }) => protection))
    spread(extra, partsOf, `it belongs to ${extra.id}, which stays`);
  for (const { id, patch, manages } of pruners) {
    const pruner = byId.get(id);
    if (pruner && !patch) kept.set(pruner, `deleting it would delete ${manages[0]}, which must stay`);
  }

  const precious = residents.filter((one) => kept.has(one) || one.protection || one.exemption || restored(one.id));
  const guarded = new Map<PruneCandidate, PruneCandidate>();
  for (const one of precious) {
    for (const owner of reachable(owners(one), (other) => (guarded.has(other) ? [] : owners(other))))
      upsert(guarded, owner, () => one);
  }
  const reasonFor = (one: PruneCandidate) => {
    const ward = guarded.get(one);
    return one.protection ?? one.exemption ?? kept.get(one) ?? (ward && `deleting it would take ${ward.id} along`);
  };
  const result = new Map(extras.map((extra) => [extra, reasonFor(extra)]));
  keepInhabitedNamespaces(result, residents, (one) => owned.get(one) ?? []);
  return result;
}

/** A namespace goes only if everything in it goes anyway. */
function keepInhabitedNamespaces(
  result: Map<PruneCandidate, string | undefined>,
  residents: readonly PruneCandidate[],
  ownedBy: (one: PruneCandidate) => PruneCandidate[],
): void {
  const deleted = [...result].filter(([, reason]) => reason === undefined).map(([resident]) => resident);
  const going = reachable(deleted, ownedBy);
  const staying = new Map<string | undefined, PruneCandidate>();
  for (const one of residents)
    if (!going.has(one) && (!one.isDisposable || one.protection)) staying.set(one.address.namespace, one);
  for (const namespace of deleted.filter(({ type }) => type.resource === NAMESPACES)) {
    const inhabitant = staying.get(namespace.address.name);
    if (inhabitant) result.set(namespace, `deleting it would take ${inhabitant.id} along`);
  }
}
