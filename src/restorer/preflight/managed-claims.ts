import type { Archive } from "../../archive/archive.js";
import { Selection } from "../../collector/selection.js";
import { getAt, listAt } from "../../json/path.js";
import { CLAIMS } from "../../kinds/volumes.js";
import { isBuiltin } from "../../model/builtin-types.js";
import { idOf } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import { loadManagers, managersOf } from "../../resourceset/managers.js";
import { firstMatch } from "../../resourceset/selector.js";
import type { Target } from "../adapt/target.js";
import type { PlanInput } from "../plan/decide.js";
import type { Decision, Finding } from "../plan/step.js";

/**
 * Fails the update of a custom resource that owns or manages a claim which its archived spec did not have, or that
 * such a manager reads, as Flux does its source. The controller could find that claim unwanted.
 */
export async function checkManagedClaims(
  target: Target,
  { manifest, closing, objects }: Archive,
  decisions: readonly Decision[],
  { items, destination }: PlanInput,
): Promise<Finding[]> {
  const changesSpec = ({ action, item, differences = [] }: Decision) =>
    action === "update" && !isBuiltin(item.resource) && differences.some(({ path }) => /^spec\b/.test(path));
  const updates = decisions.filter(changesSpec);
  const type = target.discovery.types.get(CLAIMS);
  if (updates.length === 0 || !type) return [];

  const selection = new Selection(manifest.set, manifest.filter);
  const created = new Set(closing.absent);
  const isNewer = (claim: KubeObject) => {
    const id = idOf(CLAIMS, claim);
    if (items.byId.has(id) || objects.entries.has(id) || claim.metadata.deletionTimestamp) return false;
    const isLater = Date.parse(String(claim.metadata.creationTimestamp)) > Date.parse(manifest.createdAt);
    return created.has(id) || selection.selects(type, claim) || (destination.isHome && isLater);
  };
  const places = updates.flatMap(({ item }) => item.namespace ?? []);
  const claims = ((await target.list(CLAIMS, places)) ?? []).filter(isNewer);
  const { managers } = await loadManagers();
  const byKey = new Map(
    updates.flatMap((one) => [one.item.id, one.live?.uid].map((key) => [key, one.item.id] as const)),
  );
  return claims.flatMap((claim) => {
    const managing = managersOf(claim, managers).filter(({ manager }) => !firstMatch(manager.spares, type, claim));
    const owners = listAt(claim, "metadata", "ownerReferences").map((owner) => String(getAt(owner, ["uid"])));
    const reason = `the archive lacks the claim ${idOf(CLAIMS, claim)}, which the archived spec could get deleted; change it by hand`;
    const deciding = managing.flatMap(({ id }) => [id, ...(items.byId.get(id)?.refersTo ?? [])]);
    return [...deciding, ...owners].flatMap((key) => {
      const id = byKey.get(key);
      return id ? { id, action: "fail" as const, reason } : [];
    });
  });
}
