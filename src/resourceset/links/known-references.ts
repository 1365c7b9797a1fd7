import { upsert } from "../../model/collections.js";
import { CRDS, formatId } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import type { TypeIndex } from "../../model/resource-type.js";
import { isAmong, type KubernetesRules } from "../kubernetes-rules.js";
import type { Reference, ResolvedSet } from "../schema.js";
import type { Selector } from "../selector-schema.js";
import { LinkFinder, type LookUp } from "./links.js";

type Declaring = Pick<ResolvedSet, "references" | "settings">;

/** A CRD belongs to its product's installation. What its annotations name is the target's own. */
const ALL_CRDS = { resources: [CRDS] };

const inherited = new WeakMap<readonly Reference[], Reference[]>();

/** The products' references that hold for a set which does not have them. They are no part of it, or of its digests. */
export function inheritedBy({ references }: Declaring, { products }: KubernetesRules): Reference[] {
  return upsert(inherited, references, () => {
    const isOwn = isAmong(references);
    // Many references share a selector, which is then compiled once.
    const selectors = new Map<string, Selector>();
    const narrowed = (from: Selector) =>
      upsert(selectors, JSON.stringify(from), () => ({ ...from, except: [...(from.except ?? []), ALL_CRDS] }));
    return products.filter((one) => !isOwn(one)).map((one) => ({ ...one, from: narrowed(one.from) }));
  });
}

/** Every reference that holds under a set. */
export function referencesOf(set: Declaring, kubernetes: KubernetesRules): Reference[] {
  return [...kubernetes.references, ...set.references, ...inheritedBy(set, kubernetes)];
}

export function linkFinderFor(
  set: Declaring,
  kubernetes: KubernetesRules,
  types: TypeIndex,
  references: readonly Reference[] = referencesOf(set, kubernetes),
  lookUp?: LookUp,
): LinkFinder {
  return new LinkFinder(references, { ...kubernetes.settings, ...set.settings }, types, lookUp);
}

/** For the objects of an archive, where one may say what kind another refers to. */
export function archiveLinkFinder(
  { manifest, objects }: { manifest: { set: Declaring }; objects: { find(id: string): KubeObject | undefined } },
  kubernetes: KubernetesRules,
  types: TypeIndex,
): LinkFinder {
  return linkFinderFor(manifest.set, kubernetes, types, undefined, (identity) => objects.find(formatId(identity)));
}
