import { movedTo } from "../holds/parking.js";
import type { Parked } from "../holds/unpark.js";
import type { Cluster } from "../model/cluster.js";
import { childrenFirst, reachable } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { Inventory } from "./inventory.js";

/** Adds to parked objects what a migration has moved with them. Parts come first, so that an owner resumes whole. */
export async function withMovedParts(cluster: Cluster, named: Parked[], journal: Journal): Promise<Parked[]> {
  const ids = named.filter(({ object }) => movedTo(object)).map(({ id }) => id);
  if (ids.length === 0) return named;
  return Inventory.with(cluster, ids, async (inventory) => {
    if (inventory.gap) journal.warn("unreadable", `some of what moved with it may stay parked: ${inventory.gap}`);
    const roots = ids.flatMap((id) => inventory.byId.get(id) ?? []);
    const moved = reachable(roots, (one) => inventory.partsOf(one).filter((part) => part.movedTo === one.movedTo));
    const ordered = childrenFirst([...moved], (one) => inventory.wholesOf(one)).flat();
    const found = new Set(ordered.map(({ id }) => id));
    return [
      ...ordered.map(({ id, address, read }) => ({ id, address, object: read() })),
      ...named.filter(({ id }) => !found.has(id)),
    ];
  });
}
