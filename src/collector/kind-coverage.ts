import pMap from "p-map";
import { isBuiltin } from "../model/builtin-types.js";
import { ignoring, UNREADABLE } from "../model/cluster.js";
import { groupBy, unique } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { groupOf } from "../model/object.js";
import { groupOfType, type ServedType } from "../model/resource-type.js";
import type { Rule } from "../resourceset/schema.js";
import { matcherOf } from "../resourceset/selector.js";
import type { Harvest } from "./harvest.js";
import { isStored } from "./listings.js";
import type { Selection } from "./selection.js";
import type { Snapshot } from "./snapshot.js";

const MAX_PROBED_NAMESPACES = 8;

/**
 * Warns of populated kinds that no rule names, in groups that the set takes from. Kubernetes' own groups are left
 * alone: nobody who takes Deployments expects to hear of ReplicaSets.
 */
export async function reportKindsLeftOut(snapshot: Snapshot, selection: Selection, harvest: Harvest, journal: Journal) {
  const touched = groupBy(
    [...harvest.includedTypes].filter(({ resource }) => !isBuiltin(resource)),
    groupOfType,
  );
  const rules = [...selection.set.include, ...selection.set.dependents, ...selection.exclude];
  const isMentioned = (type: ServedType) =>
    rules.some((rule) => matcherOf(rule).coversType(type) || isExcepted(rule, type));
  const unmentioned = snapshot.types.all.filter(
    (type) => touched.has(groupOfType(type)) && isStored(type) && !harvest.places.has(type) && !isMentioned(type),
  );
  const check = async (type: ServedType) => {
    if (selection.namespaces && !type.namespaced) return;
    const siblings = touched.get(groupOfType(type)) ?? [];
    const near = unique(siblings.flatMap((sibling) => [...(harvest.places.get(sibling) ?? [])]));
    const places = type.namespaced && near.length <= MAX_PROBED_NAMESPACES ? near : [undefined];
    const found = await Promise.all(
      places.map((namespace) => isPopulated(type, namespace, snapshot).catch(ignoring(...UNREADABLE))),
    );
    if (!found.includes(true)) return;
    journal.warn(
      "kind-left-out",
      `the set takes other kinds of its group, but no ${type.resource}, of which there are some; include or exclude them`,
    );
  };
  await pMap(unmentioned, check, { concurrency: 8 });
}

function isExcepted({ except, rancher }: Rule, type: ServedType): boolean {
  const words = [type.kind, type.resource.split(".")[0]];
  if (rancher)
    return (
      groupOf(rancher.apiVersion) === groupOfType(type) &&
      Boolean(rancher.excludeKinds?.some((kind) => words.includes(kind)))
    );
  return (except ?? []).some((selector) => matcherOf(selector).coversWholeType(type));
}

export async function isPopulated(
  type: ServedType,
  namespace: string | undefined,
  snapshot: Snapshot,
): Promise<boolean> {
  for await (const page of snapshot.list(type, namespace, { metadataOnly: true, atMost: 1 }))
    for (const _ of page) return true;
  return false;
}
