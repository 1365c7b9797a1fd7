import type { JsonMap } from "../../json/json.js";
import { patchedPaths } from "../../json/merge-patch.js";
import { getAt } from "../../json/path.js";
import type { Item } from "../prepare/item.js";
import type { Adaptation } from "./adaptation.js";

/** Writes the result of `parkingPatch` into an item. */
export function writeParking(items: Adaptation["items"], item: Item, patch: JsonMap, why: string): void {
  items.rewrite(
    item,
    patchedPaths(patch).map((path) => ({ path, value: getAt(patch, path) ?? undefined, why })),
  );
}
