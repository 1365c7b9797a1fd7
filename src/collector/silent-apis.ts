import type { Discovery } from "../model/cluster.js";
import { unique } from "../model/collections.js";
import { groupOf, versionOf } from "../model/object.js";
import { groupOfType } from "../model/resource-type.js";
import { globMatcher } from "../resourceset/glob.js";
import type { KubernetesRules } from "../resourceset/kubernetes-rules.js";
import { isStored } from "./listings.js";

/**
 * The API groups that do not answer and may have objects. Until it restarts, the API server goes on showing the kinds
 * that an API had when it last answered, and their verbs say whether they are stored.
 */
export function mayStore({ types, unavailableVersions }: Discovery, { storesNothing }: KubernetesRules): string[] {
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
