import { LiveObjects, type ObjectTest } from "../../collector/live-objects.js";
import { isBuiltin } from "../../model/builtin-types.js";
import type { Address, Cluster, Discovery } from "../../model/cluster.js";
import { CRDS, crdId, type Identity, NAMESPACES, namespaceId, parseId } from "../../model/id.js";
import type { Item } from "../prepare/item.js";

/** The bodies of this many go straight to the temporary file, since the plan needs the memory. */
const TOO_MANY_FOR_MEMORY = 100_000;

/** Reads what the target has of these items, and of what they link to. Close the result after use. */
export async function survey(
  cluster: Cluster,
  { types }: Discovery,
  items: Iterable<Item>,
  isMarked?: ObjectTest,
): Promise<LiveObjects> {
  const wanted = new Map<string, Identity & { version?: string }>();
  const related = new Set<string>();
  for (const item of items) {
    if (item.skip) continue;
    wanted.set(item.id, item);
    if (item.namespace) related.add(namespaceId(item.namespace));
    if (!isBuiltin(item.resource)) related.add(crdId(item.resource));
    for (const id of item.requires) related.add(id);
    for (const { target } of item.uidLinks) if (target) related.add(target);
  }
  for (const id of related) if (!wanted.has(id)) wanted.set(id, parseId(id));

  const addresses = [...wanted.values()].flatMap((identity): Address[] => {
    const versions = types.get(identity.resource)?.versions;
    if (!versions) return [];
    const isServed = versions.some(({ name }) => name === identity.version);
    return [isServed ? (identity as Address) : { ...identity, version: versions[0].name }];
  });
  const isContainer = ({ resource }: Address) => resource === NAMESPACES || resource === CRDS;
  const live = new LiveObjects(addresses.length > TOO_MANY_FOR_MEMORY ? 0 : undefined, isMarked);
  try {
    await live.lookUp(cluster, addresses.filter(isContainer));
    const hasNamespace = (name: string) =>
      live.unreadable.has(namespaceId(name)) || live.get(namespaceId(name)) || !related.has(namespaceId(name));
    await live.lookUp(
      cluster,
      addresses.filter((one) => !isContainer(one) && (!one.namespace || hasNamespace(one.namespace))),
    );
    return live;
  } catch (error) {
    live.close();
    throw error;
  }
}
