import { BUILTIN_TYPES, guessPlural, isBuiltin } from "../model/builtin-types.js";
import { unique } from "../model/collections.js";
import { joinResource, splitResource } from "../model/id.js";
import { groupOf } from "../model/object.js";
import { groupOfType, type ResourceType } from "../model/resource-type.js";
import { alternativesOf, isLiteral } from "../resourceset/glob.js";
import { isRancherKind } from "../resourceset/rancher-format.js";
import type { ResolvedSet, Rule } from "../resourceset/schema.js";
import { resourceMatcher } from "../resourceset/selector.js";

/** Kinds as a role names them: the plural, the group or both may be `*`. */
export interface Kinds {
  resource: string;
  /** Unknown for a wildcard, or for a kind that is not served yet. */
  type?: ResourceType;
}

export const EVERYTHING = "*.*";

/** Turns the words of a set into the kinds of a role, and notes where that takes more than the set does. */
export class KindResolver {
  readonly widenings = new Set<string>();
  readonly doubts = new Set<string>();
  /** A cluster's list of kinds would give a better answer. */
  hasGuessed = false;
  readonly #types: readonly ResourceType[];

  /** `served` is the cluster's list of kinds, if one was asked. */
  constructor(
    private readonly set: ResolvedSet,
    private readonly served: readonly ResourceType[] | undefined,
  ) {
    this.#types = served ?? BUILTIN_TYPES;
  }

  ofRule(rule: Pick<Rule, "resources" | "crdLabels" | "rancher" | "origin">): Kinds[] {
    if (rule.rancher) {
      const { rancher } = rule;
      const group = groupOf(rancher.apiVersion);
      const known = this.#types.filter((type) => isRancherKind(rancher, type)).map(exactly);
      if (known.length > 0 || isBuiltin(joinResource("x", group))) return known;
      this.hasGuessed = true;
      return [{ resource: `*.${group}` }];
    }
    if (rule.crdLabels && !rule.resources) return this.#byCrdLabels(rule.origin);
    return (rule.resources ?? ["*"]).flatMap(alternativesOf).flatMap((word) => this.ofWord(word, rule.origin));
  }

  ofWord(word: string, origin: string): Kinds[] {
    const known = this.#types.filter(resourceMatcher([word]));
    const { plural, group } = splitResource(word.toLowerCase());
    if (isLiteral(word)) return known.length > 0 ? known.map(exactly) : this.#unknown(word, origin);
    if (word === "*") return this.#widened(origin, word, [{ resource: EVERYTHING }], "every kind, Secrets included");
    // `*.example.test` also matches the kinds of `sub.example.test`.
    const groups = unique([
      ...known.map(groupOfType),
      ...this.#groupsNamedInSet().filter((one) => resourceMatcher([word])(probe(one))),
    ]);
    if (isBuiltin(word) && group) return known.map(exactly);
    this.hasGuessed = true;
    if (plural !== "*" && known.length > 0 && this.served) return known.map(exactly);
    if (!group || !isLiteral(group)) {
      return this.served && groups.length > 0
        ? this.#widened(origin, word, groups.map(wholeGroup), "every kind of the groups that match now")
        : this.#widened(origin, word, [{ resource: EVERYTHING }], "every kind, since a role cannot hold a glob");
    }
    if (!this.served)
      this.doubts.add(
        `${origin}: ${word} also matches the groups below ${group}; give a cluster to grant those that it has`,
      );
    return this.#widened(
      origin,
      word,
      unique([group, ...groups]).map(wholeGroup),
      "every kind of the group, future ones too",
    );
  }

  /** The kinds that a reference could name through its own `kind` field. */
  ofGroupGlob(glob: string, origin: string): Kinds[] {
    return alternativesOf(glob).flatMap((group) => this.ofWord(`*.${group}`, origin));
  }

  /** For a reference that gives its target's kind and no group: the core kinds that such a reference usually names. */
  ofAnyKind(origin: string): Kinds[] {
    this.doubts.add(`${origin} can name any kind; one that is not granted is reported by the backup as unreadable`);
    return ["secrets.", "configmaps."].flatMap((word) => this.ofWord(word, origin));
  }

  /** The same answers, with none of them noted. */
  silently(): KindResolver {
    return new KindResolver(this.set, this.served);
  }

  #unknown(word: string, origin: string): Kinds[] {
    const { plural, group } = splitResource(word.replace(/\.v\d+(?:(?:alpha|beta)\d+)?\./, "."));
    const lower = plural.toLowerCase();
    const isPlural = plural === lower && lower.endsWith("s");
    this.hasGuessed ||= !isPlural || !group;
    if (!isPlural)
      this.doubts.add(`${origin}: ${word} is taken to mean ${guessPlural(lower)}; write its plural to be sure`);
    const resource = joinResource(isPlural ? lower : guessPlural(lower), group.toLowerCase() || "*");
    return group ? [{ resource }] : this.#widened(origin, word, [{ resource }], "that name in every group");
  }

  #byCrdLabels(origin: string): Kinds[] {
    this.hasGuessed = true;
    if (!this.served)
      return this.#widened(
        origin,
        "crdLabels",
        [{ resource: EVERYTHING }],
        "every kind, since only a cluster knows which CRDs match",
      );
    return this.served.filter(({ resource }) => !isBuiltin(resource)).map(exactly);
  }

  #widened(origin: string, word: string, kinds: Kinds[], what: string): Kinds[] {
    this.widenings.add(`${origin}: ${word} widens the grant to ${what}`);
    return kinds;
  }

  #groupsNamedInSet(): string[] {
    const { include, references } = this.set;
    const words = [...include, ...references.map(({ from }) => from)]
      .flatMap(({ resources = [] }) => resources)
      .flatMap(alternativesOf);
    return unique(words.map((word) => splitResource(word).group)).filter((group) => group && isLiteral(group));
  }
}

function exactly(type: ResourceType): Kinds {
  return { resource: type.resource, type };
}

function wholeGroup(group: string): Kinds {
  return { resource: joinResource("*", group) };
}

/** A type to ask selectors about, for kinds that have none. */
export function probe(group: string, plural = "x"): ResourceType {
  return { resource: joinResource(plural, group), kind: "", namespaced: true, aliases: [] };
}
