import type { ArchiveFilter } from "../archive/filter.js";
import { upsert } from "../model/collections.js";
import type { Identity } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import type { ResourceType } from "../model/resource-type.js";
import { exclusionsOf } from "../resourceset/exclusions.js";
import { ObjectFilter, releaseOf } from "../resourceset/filter.js";
import { leavingOut, ruleForNamespace } from "../resourceset/namespace-rules.js";
import type { ResolvedSet, Rule } from "../resourceset/schema.js";
import { matcherOf, matches } from "../resourceset/selector.js";

/** Applies a set's `include` and `exclude` and a backup's filter, and notes which rules had a say. */
export class Selection {
  /** The rules that took an object, or kept one out. */
  readonly matched = new Set<Rule>();
  /** Per include rule: an exclude rule that overrode it. */
  readonly overriddenBy = new Map<Rule, Rule>();
  readonly #byType = new Map<string, { include: Rule[]; exclude: Rule[] }>();
  readonly namespaces: readonly string[] | undefined;
  /** The filter's exclusions. */
  readonly exclusions: readonly Rule[];
  /** Those, and the set's. */
  readonly exclude: readonly Rule[];
  readonly #scope: ObjectFilter | undefined;

  constructor(
    readonly set: ResolvedSet,
    readonly filter?: ArchiveFilter | undefined,
  ) {
    const { namespaces, resources, names, labels, ids } = filter ?? {};
    this.namespaces = namespaces;
    this.exclusions = exclusionsOf(filter);
    this.exclude = [...this.exclusions, ...set.exclude];
    this.#scope = ObjectFilter.from({ namespaces, resources, names, labels, ids });
  }

  /** Whether the filter keeps `include` from taking it, whatever the set says. */
  isFilteredOut(type: ResourceType, object: KubeObject): boolean {
    return !this.#inScope(type, object) || leavingOut(this.exclusions, type, object) !== undefined;
  }

  selects(type: ResourceType, object: KubeObject): boolean {
    if (!this.#inScope(type, object)) return false;
    const including = this.#rulesFor(type).include.filter((rule) => matches(rule, type, object));
    const excluding = including.length > 0 ? this.excludedBy(type, object) : undefined;
    for (const rule of including) {
      if (excluding) this.overriddenBy.set(rule, excluding);
      else this.matched.add(rule);
    }
    return including.length > 0 && !excluding;
  }

  excludedBy(type: ResourceType, object: KubeObject): Rule | undefined {
    const rule = leavingOut(this.exclude, type, object);
    if (rule) this.matched.add(rule);
    return rule;
  }

  /** The rule that excludes an object whatever it holds, so that it need not be readable. */
  excludesId(type: ResourceType, identity: Identity): Rule | undefined {
    return (
      this.#rulesFor(type).exclude.find((rule) => matcherOf(rule).matchesId(type, identity)) ??
      ruleForNamespace(this.exclude, identity.namespace, type.namespaceOf)
    );
  }

  /** Whether everything in a namespace is excluded, so that it need not be read. */
  readonly excludesNamespace = (namespace: string, type?: ResourceType): boolean =>
    ruleForNamespace(this.exclude, namespace, type?.namespaceOf) !== undefined;

  /** The rule that excludes every object of a type, which then need not be read at all. */
  excludesWhole(type: ResourceType): Rule | undefined {
    return this.#rulesFor(type).exclude.find((rule) => matcherOf(rule).coversWholeType(type));
  }

  /** Whether `include` can take objects of a type. */
  covers(type: ResourceType): boolean {
    const isInScope = type.namespaced || !this.namespaces;
    return isInScope && this.#rulesFor(type).include.length > 0 && !this.excludesWhole(type);
  }

  #inScope(type: ResourceType, object: KubeObject): boolean {
    if (this.namespaces && !object.metadata.namespace) return false;
    const { releases } = this.filter ?? {};
    return (!releases || releases.includes(releaseOf(object) ?? "")) && (this.#scope?.matches(type, object) ?? true);
  }

  #rulesFor(type: ResourceType) {
    const covering = (rules: readonly Rule[]) => rules.filter((rule) => matcherOf(rule).coversType(type));
    return upsert(this.#byType, type.resource, () => ({
      include: covering(this.set.include),
      exclude: covering(this.exclude),
    }));
  }
}
