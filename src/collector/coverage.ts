import pMap from "p-map";
import { isBuiltin } from "../model/builtin-types.js";
import { ignoring } from "../model/cluster.js";
import { groupBy, unique } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { NAMESPACES } from "../model/id.js";
import { groupOf, versionOf } from "../model/object.js";
import { groupOfType, type ServedType } from "../model/resource-type.js";
import { likely } from "../model/words.js";
import { catalogue } from "../resourceset/catalogue.js";
import { alternativesOf, isLiteral } from "../resourceset/glob.js";
import type { Rule } from "../resourceset/schema.js";
import { matcherOf, resourceMatcher } from "../resourceset/selector.js";
import type { Harvest } from "./harvest.js";
import { isComputedGroup, isStored } from "./listings.js";
import type { Selection } from "./selection.js";
import type { Snapshot } from "./snapshot.js";

const MAX_PROBED_NAMESPACES = 8;

/** Warns of rules that name what the cluster lacks, and of what the cluster has that no rule names. */
export async function reportCoverage(snapshot: Snapshot, selection: Selection, harvest: Harvest, journal: Journal) {
  const { include } = selection.set;
  for (const group of snapshot.discovery.unavailableGroups.filter((name) => !isComputedGroup(name))) {
    const rule = include.find((one) => mightSelect(one, group, snapshot));
    if (rule)
      journal.gap("api-unavailable", `the API group ${group} does not answer, and ${rule.origin} may select from it`);
  }
  if (
    !snapshot.crds &&
    include.some(({ crdLabels }) => crdLabels) &&
    snapshot.types.all.some((type) => !isBuiltin(type.resource))
  ) {
    journal.warn("crds-unreadable", "CRDs cannot be listed, so the rules with crdLabels took nothing");
  }
  // Built-in sets name many things that only some installations have.
  const builtin = new Set(catalogue().flatMap(({ name, versions }) => versions.map((version) => `${name}@${version}`)));
  for (const rule of include.filter(
    (one) => !selection.hits.has(one) || !builtin.has(one.origin.split(" ")[0] ?? ""),
  )) {
    if (rule.required && !selection.hits.has(rule) && !isOutOfScope(rule, selection)) {
      journal.gap("required-missing", `${describe(rule)} is required, and matched nothing`);
    }
    if (!builtin.has(rule.origin.split(" ")[0] ?? "")) await reportRule(rule, snapshot, selection, journal);
  }
  await reportKindsLeftOut(snapshot, selection, harvest, journal);
}

function describe({ origin, why }: Rule): string {
  return why ? `${origin} (${why})` : origin;
}

function isOutOfScope(rule: Rule, selection: Selection): boolean {
  return (
    selection.namespaces !== undefined && rule.namespaces?.some((name) => selection.namespaces?.includes(name)) !== true
  );
}

/** The kinds of a group that does not answer are unknown, so this errs on the side of yes. */
function mightSelect(rule: Rule, group: string, snapshot: Snapshot): boolean {
  if (rule.rancher) return groupOf(rule.rancher.apiVersion) === group;
  if (rule.crdLabels) return false;
  return (rule.resources ?? ["*"]).flatMap(alternativesOf).some((word) => {
    const [name = "", ...qualifier] = word.toLowerCase().split(".");
    if (qualifier.length === 0 && isLiteral(word)) return snapshot.types.named(word).length === 0;
    const plural = name.replace(/[^a-z0-9-]+/g, "x");
    return resourceMatcher([word])({ resource: `${plural}.${group}`, kind: "", namespaced: true, aliases: [] });
  });
}

async function reportRule(rule: Rule, snapshot: Snapshot, selection: Selection, journal: Journal): Promise<void> {
  if (rule.rancher) return reportUnservedVersion(rule.rancher.apiVersion, snapshot, journal);
  const { all } = snapshot.types;
  for (const word of (rule.resources ?? []).filter((one) => !all.some(resourceMatcher([one])))) {
    const guess = likely(
      word,
      all.flatMap(({ resource }) => [resource, resource.split(".")[0] ?? ""]),
    );
    journal.warn(
      "unknown-resource",
      `${rule.origin} names ${word}, which the cluster does not serve${guess ? `; did you mean ${guess}?` : ""}`,
    );
  }
  for (const name of matcherOf(rule).narrowing.namespaces ?? []) {
    if (await namespaceExists(name, snapshot)) continue;
    journal.warn("unknown-namespace", `${rule.origin} names the namespace ${name}, which does not exist`);
  }
  const covered = all.filter((type) => matcherOf(rule).coversType(type));
  const excluding =
    selection.overriddenBy.get(rule) ?? covered.map((type) => selection.excludesWhole(type)).find(Boolean);
  if (excluding && rule.resources && !selection.hits.has(rule)) {
    journal.warn("rule-overridden", `${rule.origin} takes nothing, since ${describe(excluding)} excludes it`);
  }
}

async function namespaceExists(name: string, snapshot: Snapshot): Promise<boolean> {
  const names = await snapshot.namespaces();
  if (names) return names.includes(name);
  const address = { resource: NAMESPACES, version: "v1", name };
  return (await snapshot.cluster.get(address).then(Boolean, ignoring())) ?? true;
}

function reportUnservedVersion(apiVersion: string, snapshot: Snapshot, journal: Journal): void {
  const inGroup = snapshot.types.all.filter((type) => groupOfType(type) === groupOf(apiVersion));
  const served = unique(inGroup.flatMap(({ versions }) => versions.map(({ name }) => name)));
  if (served.includes(versionOf(apiVersion))) return;
  const others = served.length > 0 ? `, but serves that group as ${served.join(", ")}` : "";
  journal.warn("version-not-served", `the set selects ${apiVersion}; the cluster does not serve it${others}`);
}

/** Kubernetes' own groups are left alone: nobody who takes Deployments expects to hear of ReplicaSets. */
async function reportKindsLeftOut(snapshot: Snapshot, selection: Selection, harvest: Harvest, journal: Journal) {
  const touched = groupBy(
    [...harvest.includedTypes].filter(({ resource }) => !isBuiltin(resource)),
    groupOfType,
  );
  const rules = [...selection.set.include, ...selection.set.dependents, ...selection.set.exclude];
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
      places.map((namespace) => isPopulated(type, namespace, snapshot).catch(ignoring())),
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

async function isPopulated(type: ServedType, namespace: string | undefined, snapshot: Snapshot): Promise<boolean> {
  for await (const page of snapshot.list(type, namespace, { metadataOnly: true, atMost: 1 }))
    for (const _ of page) return true;
  return false;
}
