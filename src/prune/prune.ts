import pMap from "p-map";
import type { Archive } from "../archive/archive.js";
import type { BodyStore } from "../archive/body-store.js";
import type { Taken } from "../collector/harvest.js";
import { Selection } from "../collector/selection.js";
import { Snapshot } from "../collector/snapshot.js";
import { setOwnership } from "../holds/apply.js";
import { isEmpty } from "../json/json.js";
import { type Cluster, ignoring } from "../model/cluster.js";
import { append, reachable } from "../model/collections.js";
import { Journal, type PruneResult } from "../model/events.js";
import { failureOf } from "../model/failure.js";
import { fieldManagersOf, OWN_MANAGER, withClaims } from "../model/field-ownership.js";
import { NAMESPACES, namespaceId } from "../model/id.js";
import type { Manager } from "../resourceset/builtin-schemas.js";
import type { ObjectFilter } from "../resourceset/filter.js";
import type { KubernetesRules } from "../resourceset/kubernetes-rules.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import { type Plan, writes } from "../restorer/plan/step.js";
import { type PruneCandidate, takeCensus } from "./census.js";
import { findPreserved, type Pruner } from "./preserved.js";
import { verdicts } from "./verdicts.js";

export interface PruneRequest {
  archive: Archive;
  rules: RestoreRules;
  filter: ObjectFilter | undefined;
  kubernetes: KubernetesRules;
  managers: readonly Manager[];
  plan: Plan;
  /** It holds the lock and the record of holds, which the census does not see. */
  stateNamespace: string;
  /** Takes the bodies of the extras, for the undo archive. */
  bodies: BodyStore;
}

export interface PrunePlan {
  deletions: PruneCandidate[];
  kept: PruneResult[];
  /** Managers of preserved objects that the deletions would take away. */
  toDisarm: Pruner[];
}

/** Finds what the archived set selects in the target and the archive lacks, and which of it may go. */
export async function planPrune(cluster: Cluster, request: PruneRequest, journal: Journal): Promise<PrunePlan> {
  const { archive, rules, filter, plan } = request;
  const { set, namespaces } = archive.manifest;
  const selection = new Selection(set, namespaces);
  const absent = new Set(archive.closing.absent);
  const isExtra = ({ id, type, view }: Taken) =>
    !archive.objects.entries.has(id) &&
    id !== namespaceId(request.stateNamespace) &&
    (absent.has(id) || selection.selects(type, view)) &&
    (filter?.matches(type, view) ?? true);

  const snapshot = await Snapshot.open(cluster, new Journal());
  const residents = await takeCensus({ ...request, snapshot, set, isExtra });
  const { pruners } = await findPreserved(
    snapshot,
    [...rules.preserve, ...rules.neverPrune],
    request.managers,
    journal,
  );
  // By the time of the deletions, what the plan writes has its archived owners.
  const written = [...plan.steps.values()].filter(writes);
  const newOwners = new Set(
    written.flatMap(({ item }) => item.uidLinks.flatMap(({ target, ownerKind }) => (ownerKind && target) || [])),
  );
  for (const resident of residents) {
    if (plan.steps.get(resident.id)?.action === "update") resident.ownerUids = [];
    if (newOwners.has(resident.id)) resident.exemption ??= "it owns a restored object";
  }
  const judged = [...verdicts(residents, (id) => archive.objects.entries.has(id), pruners)];
  const deletions = judged.filter(([, reason]) => reason === undefined).map(([resident]) => resident);
  const kept = judged.flatMap(([{ id }, reason]): PruneResult[] => (reason ? [{ id, outcome: "kept", reason }] : []));
  for (const { id, reason } of kept)
    journal.warn("not-pruned", `${id} is not in the archive, but stays: ${reason}`, id);

  const doomed = goingWith(deletions, residents);
  return { deletions, kept, toDisarm: pruners.filter(({ id, patch }) => !isEmpty(patch) && doomed.has(id)) };
}

/** The IDs of the deletions, and of all that the garbage collector takes along. */
function goingWith(deletions: readonly PruneCandidate[], residents: readonly PruneCandidate[]): Set<string> {
  const owned = new Map<string, PruneCandidate[]>();
  for (const resident of residents) for (const uid of resident.ownerUids) append(owned, uid, resident);
  return new Set([...reachable(deletions, ({ uid }) => owned.get(uid) ?? [])].map(({ id }) => id));
}

export async function disarm(cluster: Cluster, { address, patch, claims }: Pruner): Promise<void> {
  const { object } = await cluster.patch(address, patch ?? {}, { manager: OWN_MANAGER });
  // The fields stay their managers', or the upgrade that follows would meet a conflict.
  await setOwnership(cluster, address, object, (live) => withClaims(fieldManagersOf(live), claims));
}

export async function executePrune(
  cluster: Cluster,
  { deletions, toDisarm }: PrunePlan,
  journal: Journal,
): Promise<PruneResult[]> {
  for (const pruner of toDisarm) {
    const failure = await disarm(cluster, pruner)
      .catch(ignoring(404))
      .catch((error: unknown) => failureOf(error));
    if (failure)
      return keepAll(deletions, `the pruning of ${pruner.id} cannot be switched off: ${failure.message}`, journal);
    journal.note(`switched off the pruning of ${pruner.id}, which manages objects that must stay`);
  }
  const remove = async ({ id, address, uid }: PruneCandidate): Promise<PruneResult> => {
    try {
      await cluster.delete(address, { uid });
      return { id, outcome: "deleted" };
    } catch (error) {
      const reason = failureOf(error).message;
      journal.gap("prune-failed", `cannot delete ${id}: ${reason}`, id);
      return { id, outcome: "failed", reason };
    }
  };
  const isNamespace = ({ type }: PruneCandidate) => type.resource === NAMESPACES;
  const options = { concurrency: cluster.concurrency };
  const contents = await pMap(
    deletions.filter((one) => !isNamespace(one)),
    remove,
    options,
  );
  return [...contents, ...(await pMap(deletions.filter(isNamespace), remove, options))];
}

export function keepAll(deletions: readonly PruneCandidate[], reason: string, journal: Journal): PruneResult[] {
  if (deletions.length > 0) journal.gap("prune-skipped", `nothing is pruned: ${reason}`);
  return deletions.map(({ id }) => ({ id, outcome: "kept", reason }));
}
