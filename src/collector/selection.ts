import { upsert } from "../model/collections.js";
import type { KubeObject } from "../model/object.js";
import type { ResourceType } from "../model/resource-type.js";
import { globMatcher } from "../resourceset/glob.js";
import type { ResolvedSet, Rule } from "../resourceset/schema.js";
import { firstMatch, matcherOf, matches } from "../resourceset/selector.js";

/** Applies a set's `include` and `exclude`, and notes which rules had a say. */
export class Selection {
  /** The rules that took an object, or kept one out. */
  readonly matched = new Set<Rule>();
  /** Per include rule: an exclude rule that overrode it. */
  readonly overriddenBy = new Map<Rule, Rule>();
  readonly #byType = new Map<string, { include: Rule[]; exclude: Rule[] }>();
  readonly #inScope: (namespace: string) => boolean;

  constructor(
    readonly set: ResolvedSet,
    readonly namespaces: readonly string[] | undefined,
  ) {
    const isNamed = globMatcher(namespaces ?? []);
    this.#inScope = (namespace) => !namespaces || (namespace !== "" && isNamed(namespace));
  }

  selects(type: ResourceType, object: KubeObject): boolean {
    if (!this.#inScope(object.metadata.namespace ?? "")) return false;
    const including = this.#rulesFor(type).include.filter((rule) => matches(rule, type, object));
    const excluding = including.length > 0 ? this.excludedBy(type, object) : undefined;
    for (const rule of including) {
      if (excluding) this.overriddenBy.set(rule, excluding);
      else this.matched.add(rule);
    }
    return including.length > 0 && !excluding;
  }

  excludedBy(type: ResourceType, object: KubeObject): Rule | undefined {
    const rule = firstMatch(this.#rulesFor(type).exclude, type, object);
    if (rule) this.matched.add(rule);
    return rule;
  }

  /** The rule that excludes every object of a type, which then need not be read at all. */
  excludesWhole(type: ResourceType): Rule | undefined {
    return this.#rulesFor(type).exclude.find((rule) => matcherOf(rule).coversWholeType(type));
  }

  /** Whether `include` can take objects of a type. */
  covers(type: ResourceType): boolean {
    const isInScope = type.namespaced || !this.namespaces;
    return isInScope && this.#rulesFor(type).include.length > 0 && !this.excludesWhole(type);
  }

  #rulesFor(type: ResourceType) {
    const covering = (rules: Rule[]) => rules.filter((rule) => matcherOf(rule).coversType(type));
    return upsert(this.#byType, type.resource, () => ({
      include: covering(this.set.include),
      exclude: covering(this.set.exclude),
    }));
  }
}
