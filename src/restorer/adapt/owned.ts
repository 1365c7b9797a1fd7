import { append } from "../../model/collections.js";
import { parseId } from "../../model/id.js";
import { loadKubernetesRules } from "../../resourceset/kubernetes-rules.js";
import { matcherOf } from "../../resourceset/selector.js";
import type { Item, UidLink } from "../prepare/item.js";
import { type Adaptation, wanted } from "./adaptation.js";

/** Skips what only skipped objects own. Without its owner, such an object would never be cleaned up, or stand in the way. */
export async function skipOwned(adaptation: Pick<Adaptation, "items" | "target" | "archive">): Promise<void> {
  const { items, target, archive } = adaptation;
  const { madeByCluster } = await loadKubernetesRules();
  const neverArchived = target.discovery.types.all.filter(
    (type) => type.resource === "pods" || madeByCluster.some((rule) => matcherOf(rule).coversWholeType(type)),
  );
  const kinds = new Set(neverArchived.map(({ resource }) => resource));
  const isSkipped = (id: string) => {
    const owner = items.byId.get(id);
    if (owner) return owner.skip !== undefined && !owner.leavesOrphans;
    return kinds.has(parseId(id).resource) && !archive.objects.entries.has(id);
  };
  // The target's controller of the same name makes its own. Any other owner there can take this object on.
  const isLost = ({ target: id, oldUid, isController }: UidLink) =>
    id !== undefined && isSkipped(id) && target.live.get(id)?.uid !== oldUid && (isController || !target.has(id));

  const ownersOf = (item: Item) => item.uidLinks.filter(({ ownerKind }) => ownerKind);
  const open = wanted(adaptation).filter(
    (item) => !item.isNamed && item.sort?.sort !== "application" && item.uidLinks.some(({ ownerKind }) => ownerKind),
  );
  const owned = new Map<string | undefined, Item[]>();
  for (const item of open) for (const owner of ownersOf(item)) append(owned, owner.target, item);
  for (const item of open) {
    const owners = ownersOf(item);
    if (item.skip || !owners.every(isLost)) continue;
    items.revise(item, { skip: `It belongs to ${owners[0]?.label}, which is not restored` });
    for (const dependent of owned.get(item.id) ?? []) open.push(dependent);
  }
}
