import type { LiveObjects } from "../../collector/live-objects.js";
import { type Hold, unhold } from "../../holds/hold.js";
import { sameJson } from "../../json/json.js";
import { formatPath } from "../../json/path.js";
import { type Cluster, isUnavailable } from "../../model/cluster.js";
import type { Journal, ObjectResult } from "../../model/events.js";
import type { KubeObject } from "../../model/object.js";
import { formatList } from "../../model/words.js";
import type { PlanInput } from "../plan/decide.js";
import { asOldHistory } from "../plan/history.js";
import { survey } from "../survey/survey.js";
import { itemDifferences, type Side } from "./comparison.js";

export function clusterSide(live: LiveObjects, holds: ReadonlyMap<string, Hold>): Side {
  return {
    uidOf: (id) => live.get(id)?.uid,
    read(id) {
      const present = live.get(id);
      return present && !present.isDying ? unhold(live.read(present), holds.get(id)) : undefined;
    },
  };
}

/**
 * Reads restored objects back, and leaves a gap for each that is gone or has lost something that its outcome does not
 * account for. What the target has added is no fault. `onExact` hears of each object that has nothing added either.
 * Returns whether all have arrived.
 */
export async function checkArrival(
  cluster: Cluster,
  { items, holds, rules }: Pick<PlanInput, "items" | "holds" | "rules">,
  results: readonly ObjectResult[],
  { withStatus, onExact }: { withStatus: boolean; onExact?(id: string, object: KubeObject): void },
  journal: Journal,
): Promise<boolean> {
  const restored = results.flatMap(({ id, outcome, changes = [] }) => {
    const item = items.byId.get(id);
    // The item has the mapped values, so these explain no difference.
    const others = changes.filter((change) => !item?.mapped?.some((one) => sameJson(one, change)));
    return item && (outcome === "created" || outcome === "updated") ? { item, changes: others } : [];
  });
  const discovery = await cluster.discover();
  const live = await survey(
    cluster,
    discovery,
    restored.map(({ item }) => item),
  );
  const side = clusterSide(live, holds);
  let faults = 0;
  try {
    for (const { item, changes } of restored) {
      const object = side.read(item.id);
      if (!object && asOldHistory(item, items)) continue;
      const unexplained = (object ? itemDifferences(items, item, object, side, rules) : [])
        .filter(({ path }) => withStatus || path[0] !== "status")
        .filter(({ path }) => !changes.some((change) => isWithin(formatPath(path), change.path)));
      const lost = unexplained.filter(({ from }) => from !== undefined).map(({ path }) => formatPath(path));
      if (object && unexplained.length === 0) onExact?.(item.id, object);
      const isUnreadable = live.unreadable.has(item.id) || isUnavailable(discovery, item);
      const absence = isUnreadable ? "cannot be read back" : "is gone from the target";
      if (!object) journal.warn("missing-after-restore", `${item.id} was restored, but ${absence}`, item.id);
      else if (lost.length > 0)
        journal.warn(
          "changed-after-restore",
          `${item.id} was restored, but now differs at ${formatList(lost)}`,
          item.id,
        );
      if (!object || lost.length > 0) faults++;
    }
    return faults === 0;
  } finally {
    live.close();
  }
}

function isWithin(path: string, field: string): boolean {
  return path === field || path.startsWith(`${field}.`) || path.startsWith(`${field}[`);
}
