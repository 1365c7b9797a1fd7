import { ignoring, UNREADABLE } from "../model/cluster.js";
import { unique } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { isLegalNamespace, NAMESPACES, splitResource } from "../model/id.js";
import { groupOf, versionOf } from "../model/object.js";
import { groupOfType } from "../model/resource-type.js";
import { likely } from "../model/words.js";
import { catalogue } from "../resourceset/catalogue.js";
import { alternativesOf, globMatcher } from "../resourceset/glob.js";
import { loadSet } from "../resourceset/load.js";
import type { Rule } from "../resourceset/schema.js";
import { matcherOf, resourceMatcher } from "../resourceset/selector.js";
import type { Selection } from "./selection.js";
import type { Snapshot } from "./snapshot.js";

/** Warns of rules that name what the cluster lacks. */
export async function reportRuleCoverage(snapshot: Snapshot, selection: Selection, journal: Journal): Promise<void> {
  for (const rule of selection.set.include) {
    if (rule.required && !selection.matched.has(rule) && !isOutOfScope(rule, selection)) {
      journal.gap("required-missing", `${describe(rule)} is required, and matched nothing`);
    }
  }
  // Built-in sets name many things that only some installations have.
  const builtin = catalogue().flatMap(({ name, versions }) => versions.map((version) => `${name}@${version} `));
  const own = selection.set.include.filter(({ origin }) => !builtin.some((prefix) => origin.startsWith(prefix)));
  for (const rule of own) await reportRule(rule, snapshot, selection, journal);
  if (own.some((rule) => !rule.rancher)) await reportUnknownTargets(snapshot, selection, journal);
  for (const glob of selection.namespaces ?? []) {
    if (await namespaceExists(glob, snapshot)) continue;
    journal.warn("unknown-namespace", `--namespace ${glob} matches no namespace`);
  }
}

function describe({ origin, why }: Rule): string {
  return why ? `${origin} (${why})` : origin;
}

/** With `--namespace`, what a rule requires may lie elsewhere, unless the rule names one of those namespaces. */
function isOutOfScope({ namespaces = [] }: Rule, { namespaces: only }: Selection): boolean {
  return only !== undefined && !namespaces.flatMap(alternativesOf).some(globMatcher(only));
}

async function reportRule(rule: Rule, snapshot: Snapshot, selection: Selection, journal: Journal): Promise<void> {
  if (rule.rancher) return reportUnservedVersion(rule.rancher.apiVersion, snapshot, journal);
  const { all } = snapshot.types;
  for (const word of (rule.resources ?? []).flatMap(alternativesOf)) {
    if (!all.some(resourceMatcher([word]))) reportUnknownResource(rule.origin, word, snapshot, journal);
  }
  for (const name of matcherOf(rule).narrowing.namespaces ?? []) {
    if (await namespaceExists(name, snapshot)) continue;
    journal.warn("unknown-namespace", `${rule.origin} names the namespace ${name}, which does not exist`);
  }
  const covered = all.filter((type) => matcherOf(rule).coversType(type));
  const excluding =
    selection.overriddenBy.get(rule) ?? covered.map((type) => selection.excludesWhole(type)).find(Boolean);
  if (excluding && rule.resources && !selection.matched.has(rule)) {
    journal.warn("rule-overridden", `${rule.origin} takes nothing, since ${describe(excluding)} excludes it`);
  }
}

/** A typo in `to` would switch a reference off without a word. */
async function reportUnknownTargets(snapshot: Snapshot, { set }: Selection, journal: Journal): Promise<void> {
  const unknown = set.references.flatMap(({ to, path }) =>
    to && !snapshot.types.named(to).length ? { to, path } : [],
  );
  if (unknown.length === 0) return;
  // This set has the links of all the built-in ones.
  const builtin = new Set((await loadSet("cluster")).set.references.map(({ to }) => to));
  for (const { to, path } of unknown) {
    if (!builtin.has(to)) reportUnknownResource(`the reference at ${path}`, to, snapshot, journal);
  }
}

function reportUnknownResource(where: string, word: string, snapshot: Snapshot, journal: Journal): void {
  if (snapshot.discovery.unavailableGroups.includes(splitResource(word).group)) return;
  const served = snapshot.types.all.flatMap(({ resource }) => [resource, resource.split(".")[0] ?? ""]);
  const guess = likely(word, served);
  const hint = guess ? `; did you mean ${guess}?` : "";
  journal.warn("unknown-resource", `${where} names ${word}, which the cluster does not serve${hint}`);
}

/** Yes, where there is no way to know. */
async function namespaceExists(glob: string, snapshot: Snapshot): Promise<boolean> {
  const names = await snapshot.namespaces();
  if (names) return names.some(globMatcher([glob]));
  if (!isLegalNamespace(glob)) return true;
  const address = { resource: NAMESPACES, version: "v1", name: glob };
  return (await snapshot.cluster.get(address).then(Boolean, ignoring(...UNREADABLE))) ?? true;
}

function reportUnservedVersion(apiVersion: string, snapshot: Snapshot, journal: Journal): void {
  const inGroup = snapshot.types.all.filter((type) => groupOfType(type) === groupOf(apiVersion));
  const served = unique(inGroup.flatMap(({ versions }) => versions.map(({ name }) => name)));
  if (served.includes(versionOf(apiVersion))) return;
  const others = served.length > 0 ? `, but serves that group as ${served.join(", ")}` : "";
  journal.warn("version-not-served", `the set selects ${apiVersion}; the cluster does not serve it${others}`);
}
