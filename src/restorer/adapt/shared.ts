import { isParked, movedTo } from "../../holds/parking.js";
import type { KubeObject } from "../../model/object.js";
import { Inventory, type LiveEntry } from "../../parked/inventory.js";
import type { Item } from "../prepare/item.js";
import { type Adaptation, wanted } from "./adaptation.js";

/** A migration neither changes nor pauses what it shares with others in the target. */
export async function leaveSharedAlone(adaptation: Adaptation): Promise<void> {
  const { items, target, destination } = adaptation;
  if (!destination.isMigration) return;
  // What is on record is still arriving.
  const present = wanted(adaptation).filter(
    ({ id, role = "selected" }) => role !== "selected" && target.has(id) && !target.holds.has(id),
  );
  const liveOf = ({ id }: Item) => target.read(id) as KubeObject;
  for (const item of present.filter(({ role }) => role === "shared"))
    items.revise(item, movedTo(liveOf(item)) ? { keepExisting: undefined } : { hold: undefined });

  const mayBeShared = (item: Item) =>
    !item.keepExisting && !item.isHandedOver && !item.hold && item.sort?.sort !== "handle" && !isParked(liveOf(item));
  for (const [item, user] of await findOtherUsers(adaptation, present.filter(mayBeShared)))
    items.revise(item, { role: "shared", keepExisting: `${user} uses it too` });
}

/** An object that only the selection uses in the source may have other users in the target. */
async function findOtherUsers({ items, target }: Adaptation, own: readonly Item[]): Promise<Map<Item, string>> {
  const users = new Map<Item, string>();
  if (own.length === 0) return users;
  const byId = new Map(own.map((item) => [item.id, item]));
  await Inventory.with(target.cluster, [...byId.keys()], async (inventory) => {
    const isOther = (one: LiveEntry) => !items.byId.has(one.id) && !one.isRemade && !one.isDying && !one.isParked;
    for (const user of [...inventory.byId.values()].filter(isOther)) {
      const used = [...user.refersTo, ...inventory.ownedBy(user).map(({ id }) => id)];
      for (const item of used.flatMap((id) => byId.get(id) ?? [])) users.set(item, user.id);
    }
  });
  return users;
}
