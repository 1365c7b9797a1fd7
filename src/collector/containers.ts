import pMap from "p-map";
import { isBuiltin } from "../model/builtin-types.js";
import { hasStatus } from "../model/cluster.js";
import { unique } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { CRDS, formatId, NAMESPACES } from "../model/id.js";
import type { RawObject } from "../model/object.js";
import type { Harvest } from "./harvest.js";
import type { Selection } from "./selection.js";
import type { Snapshot } from "./snapshot.js";

const MAX_SINGLE_READS = 64;
const SIDE_BY_SIDE = 8;

/** Takes the Namespace and the CRD of every taken object. */
export async function takeContainers(snapshot: Snapshot, selection: Selection, harvest: Harvest, journal: Journal) {
  const custom = [...harvest.places.keys()].filter((type) => !isBuiltin(type.resource) && !snapshot.isAggregated(type));
  const wanted = {
    [NAMESPACES]: unique(
      [...harvest.places.values()].flatMap((namespaces) => [...namespaces].flatMap((one) => one ?? [])),
    ),
    [CRDS]: custom.map(({ resource }) => resource),
  };
  for (const [resource, all] of Object.entries(wanted)) {
    const type = snapshot.types.get(resource);
    if (!type || selection.excludesWhole(type)) continue;
    const names = new Set(all.filter((name) => !harvest.ids.has(formatId({ resource, name }))));
    const accepts = ({ view }: RawObject) => names.delete(view.metadata.name) && !selection.excludedBy(type, view);
    const takeOne = async (name: string) => {
      const id = formatId({ resource, name });
      const raw = await snapshot.get(type, { name }).catch((error: unknown) => {
        if (!hasStatus(error)) throw error;
        journal.warn(
          "container-unreadable",
          `${id} cannot be read, so the target will need its own: ${error.message}`,
          id,
        );
      });
      if (raw) await harvest.take(type, [raw], "container", accepts);
    };

    const isWorthAList = resource === NAMESPACES && names.size > MAX_SINGLE_READS && (await snapshot.namespaces());
    if (isWorthAList)
      for await (const page of snapshot.list(type, undefined, {})) await harvest.take(type, page, "container", accepts);
    await pMap([...names], takeOne, { concurrency: SIDE_BY_SIDE });
  }
}
