import { isBuiltin } from "../model/builtin-types.js";
import { unique } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { joinResource } from "../model/id.js";
import { groupOf } from "../model/object.js";
import type { ResourceType, ServedType } from "../model/resource-type.js";
import { usesCrdLabels } from "../resourceset/crd-labels.js";
import { alternativesOf, isLiteral } from "../resourceset/glob.js";
import { labelMatcher } from "../resourceset/label-selector.js";
import type { Rule } from "../resourceset/schema.js";
import { matcherOf, resourceMatcher } from "../resourceset/selector.js";
import type { Selector } from "../resourceset/selector-schema.js";
import { isStored } from "./listings.js";
import type { Selection } from "./selection.js";
import type { Snapshot } from "./snapshot.js";

/** A rule that may select from an API group that does not answer leaves a gap. */
export function reportUnavailableGroups(snapshot: Snapshot, selection: Selection, journal: Journal): void {
  const rules = [...selection.set.include, ...selection.set.dependents];
  for (const group of snapshot.discovery.unavailableGroups.filter((name) => isMissed(name, snapshot, selection))) {
    const rule = rules.find((one) => mightSelect(one, group, snapshot) && !coverGroup(one.except ?? [], group));
    if (rule)
      journal.warn("api-unavailable", `the API group ${group} does not answer, and ${rule.origin} may select from it`);
  }
}

/** Whether a group does not answer, and the set would care. */
export function isMissed(group: string, { silentStores, backings }: Snapshot, { set, exclude }: Selection): boolean {
  if (coverGroup(exclude, group)) return false;
  const backing = backings.get(group);
  if (!backing) return silentStores.includes(group);
  return !backing.kinds.every((type) => set.include.some((rule) => takesAll(rule, type, backing.namespace)));
}

function takesAll(rule: Rule, type: ServedType, namespace: string | undefined): boolean {
  if (namespace === undefined || !rule.namespaces) return matcherOf(rule).coversWholeType(type);
  return (
    matcherOf(rule).coversNamespace(namespace) && matcherOf({ ...rule, namespaces: undefined }).coversWholeType(type)
  );
}

export function reportUnreadCrds(snapshot: Snapshot, selection: Selection, journal: Journal): void {
  if (!lacksCrdLabels(snapshot, selection)) return;
  const reason = snapshot.crdRefusal?.message;
  journal.warn("crds-unreadable", `the set has rules with crdLabels, and CRDs cannot be listed: ${reason}`);
}

/** The kinds whose absence from the archive proves nothing, and `*.GROUP` for each group that did not answer. */
export function unlistedKinds(snapshot: Snapshot, selection: Selection, failed: ReadonlySet<string>): string[] {
  const isBlind = lacksCrdLabels(snapshot, selection);
  const wasListed = (type: ServedType) =>
    isStored(type) && selection.covers(type) && !failed.has(type.resource) && (!isBlind || isBuiltin(type.resource));
  return unique([
    ...snapshot.types.all.filter((type) => !wasListed(type)).map(({ resource }) => resource),
    // A CRD that serves no version may still have objects in store.
    ...[...(snapshot.crds ?? [])].filter((resource) => !snapshot.types.get(resource)),
    ...snapshot.discovery.unavailableGroups.map((group) => joinResource("*", group)),
  ]).sort();
}

function lacksCrdLabels({ crdRefusal }: Snapshot, { set }: Selection): boolean {
  return crdRefusal !== undefined && usesCrdLabels(set);
}

/** The kinds of a group that does not answer are unknown, so this errs on the side of yes. */
function mightSelect(rule: Rule, group: string, snapshot: Snapshot): boolean {
  if (rule.rancher) return groupOf(rule.rancher.apiVersion) === group;
  // An aggregated API has no CRDs, and so no labels.
  if (!labelMatcher(rule.crdLabels ?? "")(undefined)) return false;
  return (rule.resources ?? ["*"]).flatMap(alternativesOf).some((word) => {
    const [name = "", ...qualifier] = word.toLowerCase().split(".");
    if (qualifier.length === 0 && isLiteral(word)) return snapshot.types.named(word).length === 0;
    return resourceMatcher([word])(standIn(name.replace(/[^a-z0-9-]+/g, "x"), group));
  });
}

function coverGroup(selectors: readonly Selector[], group: string): boolean {
  return selectors.some((selector) => matcherOf(selector).coversWholeType(standIn("any-kind", group)));
}

function standIn(plural: string, group: string): ResourceType {
  return { resource: `${plural}.${group}`, kind: "", namespaced: true, aliases: [] };
}
