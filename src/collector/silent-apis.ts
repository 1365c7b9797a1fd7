import { isBuiltin } from "../model/builtin-types.js";
import { type Discovery, isUnavailable } from "../model/cluster.js";
import { unique } from "../model/collections.js";
import { groupOf, versionOf } from "../model/object.js";
import { groupOfType, type ServedType, TypeIndex } from "../model/resource-type.js";
import { globMatcher } from "../resourceset/glob.js";
import type { KubernetesRules } from "../resourceset/kubernetes-rules.js";
import { resourceMatcher } from "../resourceset/selector.js";
import { isStored } from "./listings.js";

/** The objects in which an aggregated API keeps its own. */
export interface Backing {
  kinds: ServedType[];
  namespace: string | undefined;
}

export interface SilentApis {
  /** Without the kinds that are only remembered of an API in `backings`: reading them could only fail. */
  discovery: Discovery;
  /** The API groups that do not answer, and may have objects that nothing else shows. */
  silentStores: string[];
  /** By API group that does not answer, where that is known. */
  backings: Map<string, Backing>;
}

export function silentApisOf(discovery: Discovery, kubernetes: KubernetesRules): SilentApis {
  const storing = mayStore(discovery, kubernetes);
  const backings = new Map<string, Backing>();
  for (const [group, { resources, namespace }] of Object.entries(kubernetes.storesIn)) {
    const kinds = storing.includes(group) ? discovery.types.all.filter(resourceMatcher(resources)) : [];
    if (kinds.length > 0) backings.set(group, { kinds, namespace });
  }
  if (backings.size === 0) return { discovery, silentStores: storing, backings };

  const isRemembered = (type: ServedType) =>
    backings.has(groupOfType(type)) &&
    type.versions.every(({ name }) => isUnavailable(discovery, { resource: type.resource, version: name }));
  // An object of Kubernetes' own kinds shows its owners itself, so a deletion can be judged without the API.
  const isShown = (group: string) => backings.get(group)?.kinds.every(({ resource }) => isBuiltin(resource));
  return {
    discovery: { ...discovery, types: new TypeIndex(discovery.types.all.filter((type) => !isRemembered(type))) },
    silentStores: storing.filter((group) => !isShown(group)),
    backings,
  };
}

/**
 * The API groups that do not answer and may have objects. Until it restarts, the API server goes on showing the kinds
 * that an API had when it last answered, and their verbs say whether they are stored.
 */
function mayStore({ types, unavailableVersions }: Discovery, { storesNothing }: KubernetesRules): string[] {
  const isListed = globMatcher(storesNothing);
  const mayHaveObjects = (apiVersion: string) => {
    const kinds = types.all.filter(
      (type) =>
        groupOfType(type) === groupOf(apiVersion) && type.versions.some(({ name }) => name === versionOf(apiVersion)),
    );
    return kinds.length > 0 ? kinds.some(isStored) : !isListed(groupOf(apiVersion));
  };
  return unique(unavailableVersions.filter(mayHaveObjects).map(groupOf));
}
