import { ignoring, UNREADABLE } from "../model/cluster.js";
import { unique } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { joinResource, NAMESPACES, splitResource } from "../model/id.js";
import { groupOf, versionOf } from "../model/object.js";
import { groupOfType, type ServedType } from "../model/resource-type.js";
import { formatList } from "../model/words.js";
import { alternativesOf, globMatcher, inFull, isLiteral } from "../resourceset/glob.js";
import { loadKubernetesRules } from "../resourceset/kubernetes-rules.js";
import { loadSet } from "../resourceset/load.js";
import { NAMESPACE_TYPE, ruleForNamespace } from "../resourceset/namespace-rules.js";
import { ownRules, ownSafeguards, writtenIn } from "../resourceset/own-rules.js";
import type { RancherSelector } from "../resourceset/rancher-format.js";
import type { Rule } from "../resourceset/schema.js";
import { matcherOf, resourceMatcher } from "../resourceset/selector.js";
import type { Harvest } from "./harvest.js";
import { isPopulated } from "./kind-coverage.js";
import { isStored } from "./listings.js";
import type { Selection } from "./selection.js";
import type { Snapshot } from "./snapshot.js";
import {
  type Known,
  knownIn,
  namespacesOf,
  OR_OPTIONAL,
  type UnknownName,
  unknownKind,
  unknownNames,
  unknownNamespace,
} from "./unknown-names.js";

const OR_REMOVE = "correct it, or remove it";
/** Kubernetes puts these into every namespace. */
const IN_EVERY_NAMESPACE = [
  { resource: "configmaps", version: "v1", name: "kube-root-ca.crt" },
  { resource: "serviceaccounts", version: "v1", name: "default" },
];

/** Reports rules that name what the cluster lacks, or that cannot take what they name. */
export class RuleCoverage {
  readonly #known: Known;

  constructor(
    private readonly snapshot: Snapshot,
    private readonly selection: Selection,
    private readonly harvest: Harvest,
    private readonly journal: Journal,
  ) {
    this.#known = knownIn(snapshot);
  }

  async report(): Promise<void> {
    const { selection, journal } = this;
    const { include, dependents, references } = selection.set;
    for (const rule of include) {
      if (rule.required && !selection.matched.has(rule) && !isOutOfScope(rule, selection) && !this.#isFilteredOut(rule))
        journal.warn("required-missing", `${describe(rule)} is required, and matched nothing`);
    }
    const usual = include.some(({ rancher }) => rancher) ? await rulesOfBuiltin("rancher-full") : [];
    for (const rule of await ownRules([...include, ...dependents])) {
      if (rule.rancher) await this.#checkRancherRule(rule.origin, rule.rancher, usual);
      else if (rule.required !== false) await this.#checkRule(rule);
    }
    this.#warn(await unknownNames(await ownSafeguards(selection.set), this.#known), OR_OPTIONAL);
    // A typo here would switch a reference off.
    const { isBuiltinReference } = await loadKubernetesRules();
    for (const { from, path, to } of references.filter((one) => !isBuiltinReference(one))) {
      if (from.required === false) continue;
      const origin = `the reference at ${path}`;
      const found = await unknownNames(
        [
          { ...from, origin },
          { resources: to ? [to] : [], origin },
        ],
        this.#known,
      );
      this.#warn(found, "correct it, or give its `from` the key `required: false`");
      this.#checkGlobs({ ...from, origin });
    }
    for (const glob of (selection.namespaces ?? []).flatMap(alternativesOf)) {
      if (isLiteral(glob)) await this.#checkNamespace("--namespace", glob, OR_REMOVE);
      else if ((await this.snapshot.namespaces())?.some(globMatcher([glob])) === false)
        journal.warn("glob-unmatched", `--namespace ${glob} matches no namespace`);
    }
    // With a typo, the archive would hold what was meant to stay out.
    this.#warn(await unknownNames(selection.exclusions, this.#known), OR_REMOVE);
    for (const rule of selection.exclusions) this.#checkGlobs(rule);
  }

  /** What a rule requires may be among what the filter keeps out. */
  #isFilteredOut(rule: Rule): boolean {
    const { snapshot, selection } = this;
    const isFlag = (by: Rule | undefined) => by !== undefined && selection.exclusions.includes(by);
    return (
      isFlag(selection.overriddenBy.get(rule)) ||
      inFull(rule.namespaces).some((name) => ruleForNamespace(selection.exclusions, name)) ||
      snapshot.types.all.some((type) => matcherOf(rule).coversType(type) && isFlag(selection.excludesWhole(type)))
    );
  }

  async #checkRule(rule: Rule): Promise<void> {
    // A rule that names Namespaces, CRDs or volumes beside `namespaces` gets those that come along with its objects.
    const taken = new Set<string | undefined>([...this.harvest.places.keys()].map(({ resource }) => resource));
    const found = (await unknownNames([rule], this.#known)).filter(({ resource }) => !taken.has(resource));
    this.#warn(found, OR_OPTIONAL);
    for (const word of inFull(rule.resources)) {
      const types = this.snapshot.types.named(word);
      if (types.length > 0 && !types.some(isStored))
        this.journal.warn(
          "never-matches",
          `${rule.origin} names ${word}, which the cluster does not store; ${OR_REMOVE}`,
        );
    }
    this.#checkGlobs(rule);
    for (const name of namespacesOf(rule)) await this.#checkUnreadNamespace(rule.origin, name, OR_OPTIONAL);
    this.#checkExclusions(rule, inFull(rule.resources));
  }

  #checkGlobs({ origin, resources = [] }: Rule): void {
    const { types, unavailableGroups } = this.#known;
    for (const glob of resources.flatMap(alternativesOf).filter((word) => !isLiteral(word))) {
      if (!types.some(resourceMatcher([glob])) && !unavailableGroups.includes(splitResource(glob).group))
        this.journal.warn("glob-unmatched", `${origin} names ${glob}, which matches no kind in the cluster`);
    }
  }

  #checkExclusions(rule: Rule, kinds: readonly string[]): void {
    const { selection, journal } = this;
    // To exclude what a parent includes is how a set is narrowed.
    const isTop = ({ origin }: Rule) => origin.startsWith(`${selection.set.name}@${selection.set.version} `);
    const isMistake = (excluding: Rule | undefined): excluding is Rule =>
      excluding !== undefined &&
      !selection.exclusions.includes(excluding) &&
      (isTop(rule) || writtenIn(rule) === writtenIn(excluding));
    const wholes = kinds.flatMap((word) => {
      const [first, ...others] = this.snapshot.types.named(word).map((type) => selection.excludesWhole(type));
      return isMistake(first) && others.every(Boolean) ? { word, by: first } : [];
    });
    for (const { word, by } of wholes)
      journal.warn("kind-excluded", `${rule.origin} names ${word}, but ${describe(by)} excludes them all; mend either`);
    const excluding = selection.overriddenBy.get(rule);
    if (wholes.length === 0 && isMistake(excluding) && rule.resources && !selection.matched.has(rule))
      journal.warn("rule-overridden", `${rule.origin} takes nothing, since ${describe(excluding)} excludes it`);
  }

  /** That format has no `required`, so a cluster may lack just what `rancher-full` takes where it is installed. */
  async #checkRancherRule(origin: string, rule: RancherSelector, usual: readonly Rule[]): Promise<void> {
    const group = groupOf(rule.apiVersion);
    for (const kind of rule.kinds ?? []) {
      const type = { resource: joinResource(kind.toLowerCase(), group), kind, namespaced: true, aliases: [] };
      const isUsual = group !== "" && usual.some((one) => matcherOf(one).coversType(type));
      if (!isUsual) this.#warn(unknownKind(origin, group ? type.resource : `${kind}.`, this.#known), OR_REMOVE);
    }
    for (const name of rule.namespaces ?? []) {
      const isUsual = usual.some((one) => matcherOf(one).matchesId(NAMESPACE_TYPE, { resource: NAMESPACES, name }));
      if (!isUsual) await this.#checkNamespace(origin, name, OR_REMOVE);
    }
    await this.#checkVersion(rule);
  }

  async #checkVersion(rule: RancherSelector): Promise<void> {
    const { snapshot, selection, journal } = this;
    const { apiVersion } = rule;
    const inGroup = snapshot.types.all.filter((type) => groupOfType(type) === groupOf(apiVersion));
    const served = unique(inGroup.flatMap(({ versions }) => versions.map(({ name }) => name)));
    if (served.includes(versionOf(apiVersion))) return;
    const message = `the set selects ${apiVersion}; the cluster does not serve it`;

    const atAnyVersion = ({ versions: _, ...type }: ServedType) => matcherOf({ rancher: rule }).coversType(type);
    const isInScope = (type: ServedType) => type.namespaced || !selection.namespaces;
    const missed: string[] = [];
    for (const type of inGroup.filter(isStored).filter(isInScope).filter(atAnyVersion)) {
      if (selection.covers(type) || selection.excludesWhole(type)) continue;
      if ((await isPopulated(type, undefined, snapshot).catch(ignoring(...UNREADABLE))) ?? true)
        missed.push(type.resource);
    }
    if (missed.length === 0) journal.warn("version-not-served", message);
    else journal.warn("version-outdated", `${message}, so ${formatList(missed)} are left out; select ${served[0]}`);
  }

  async #checkNamespace(where: string, name: string, remedy: string): Promise<void> {
    if ((await this.#known.hasNamespace(name)) === false)
      this.#warn([unknownNamespace(where, name, this.#known)], remedy);
    else await this.#checkUnreadNamespace(where, name, remedy);
  }

  /** A list in a namespace that does not exist is empty. So where it may not be read, only an object proves that it does. */
  async #checkUnreadNamespace(where: string, namespace: string, remedy: string): Promise<void> {
    const { snapshot, selection, harvest, journal } = this;
    if (selection.namespaces && !globMatcher(selection.namespaces)(namespace)) return;
    if (selection.excludesNamespace(namespace)) return;
    if ([...harvest.places.values()].some((places) => places.has(namespace))) return;
    if ((await this.#known.hasNamespace(namespace)) !== undefined) return;
    for (const address of IN_EVERY_NAMESPACE)
      if (await snapshot.cluster.get({ ...address, namespace }).catch(ignoring(...UNREADABLE))) return;
    const message = `${where} names the namespace ${namespace}, which may not be read, and in which nothing was found`;
    journal.warn("unknown-namespace", `${message}; ${remedy}, or grant \`get\` on the Namespace`);
  }

  #warn(found: readonly UnknownName[], remedy: string): void {
    for (const { code, message } of found) this.journal.warn(code, `${message}; ${remedy}`);
  }
}

async function rulesOfBuiltin(specifier: string): Promise<Rule[]> {
  const { include, dependents } = (await loadSet(specifier)).set;
  return [...include, ...dependents];
}

function describe({ origin, why }: Rule): string {
  return why ? `${origin} (${why})` : origin;
}

/** With `--namespace`, what a rule requires may lie elsewhere, unless the rule names one of those namespaces. */
function isOutOfScope({ namespaces = [] }: Rule, { namespaces: only, filter }: Selection): boolean {
  if (filter?.releases ?? filter?.ids ?? filter?.resources ?? filter?.names ?? filter?.labels) return true;
  return only !== undefined && !namespaces.flatMap(alternativesOf).some(globMatcher(only));
}
