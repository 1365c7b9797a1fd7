// A user who is confined to some namespaces can neither see nor stop the controllers outside them.
import { findControllers } from "../holds/controllers.js";
import { type ControllerWindow, type HoldSchedule, writes } from "../holds/schedule.js";
import { ignoring } from "../model/cluster.js";
import { unique } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { formatList } from "../model/words.js";
import type { Target } from "./adapt/target.js";

/** The schedule without the controllers that may not be listed, and the IDs of what is written although they manage it. */
export async function withoutUnseenControllers(
  { cluster, discovery }: Target,
  schedule: HoldSchedule,
  journal: Journal,
): Promise<{ schedule: HoldSchedule; unguarded: string[] }> {
  const isSeen = ({ rule }: ControllerWindow) =>
    findControllers(cluster, discovery, [rule]).then(() => true, ignoring(403));
  const seen = await Promise.all(schedule.windows.map(isSeen));
  // A rule without `manages` does not say that these objects are its controller's concern.
  const unseen = schedule.windows.filter(({ rule }, index) => !seen[index] && rule.manages);
  const unguarded = unique(unseen.flatMap(({ managed }) => managed.filter(writes).map(({ item }) => item.id)));
  if (unguarded.length > 0) {
    const why = unique(unseen.flatMap(({ rule, from }) => (from !== undefined && rule.why) || []));
    const message = `you may not look for the controllers of ${formatList(unguarded)}, so they are not stopped`;
    journal.warn("check-forbidden", [message, ...why].join(". "));
  }
  return { schedule: { ...schedule, windows: schedule.windows.filter((_, index) => seen[index]) }, unguarded };
}
