import { isEmpty } from "../json/json.js";
import { splitResource } from "../model/id.js";
import { apiVersionOf } from "../model/object.js";
import type { ResolvedSet, Rule } from "./schema.js";

/** A native set can extend a file in Rancher's format, but neither format can say both. */
export function fitsOneFile({ follow, include }: ResolvedSet): boolean {
  return !follow || include.every(({ rancher }) => !rancher);
}

/** A resolved set in the form of a file, which `--set` takes again if the set fits one. */
export function asDocument(set: ResolvedSet): object {
  return set.follow ? nativeDocument(set) : rancherDocument(set);
}

function nativeDocument({ name, follow: _, include, dependents, exclude, references, restore, ...about }: ResolvedSet) {
  const bare = (rules: Rule[]) => rules.map(({ origin: __, ...selector }) => selector);
  const selection = { include: bare(include), dependents: bare(dependents), exclude: bare(exclude) };
  const spec = withoutEmpty({ ...about, ...selection, references, restore: withoutEmpty(restore) });
  return { apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name }, spec };
}

function rancherDocument({ name, include, restore }: ResolvedSet) {
  // The others come from the built-in set that every such file adopts.
  const own = restore.controllers.filter(({ manages, why }) => !manages && !why);
  const controllerReferences = own.map(({ resource, namespace, name }) => {
    const { plural, group } = splitResource(resource);
    return { apiVersion: apiVersionOf(group, "v1"), resource: plural, namespace, name };
  });
  return {
    apiVersion: "resources.cattle.io/v1",
    kind: "ResourceSet",
    metadata: { name },
    resourceSelectors: include.map(({ rancher }) => rancher),
    ...withoutEmpty({ controllerReferences }),
  };
}

function withoutEmpty(map: object): object {
  return Object.fromEntries(Object.entries(map).filter(([, value]) => !isEmpty(value)));
}
