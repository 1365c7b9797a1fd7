import type { Archive } from "../archive/archive.js";
import { isBeyondNamespaces } from "../archive/filter.js";
import { BUILTIN_TYPES } from "../model/builtin-types.js";
import { upsert } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { formatId, type Identity, parseId } from "../model/id.js";
import { groupOfType, TypeIndex } from "../model/resource-type.js";
import { formatList } from "../model/words.js";
import { typeOf } from "../resourceset/filter.js";
import { globMatcher } from "../resourceset/glob.js";
import { Guesser } from "../resourceset/guesses.js";
import { archiveLinkFinder, inheritedBy, linkFinderFor } from "../resourceset/known-references.js";
import { type KubernetesRules, loadKubernetesRules } from "../resourceset/kubernetes-rules.js";
import { describeTarget, isNumberedAs, type Link, type LinkFinder } from "../resourceset/links.js";
import { firstMatch, matcherOf } from "../resourceset/selector.js";
import type { Selector } from "../resourceset/selector-schema.js";
import type { Target } from "./adapt/target.js";
import type { PlanInput } from "./plan/decide.js";
import type { Plan } from "./plan/step.js";
import type { Item } from "./prepare/item.js";
import { STORAGE_CLASSES } from "./prepare/map-storage-class.js";
import type { NamespaceMap } from "./prepare/namespace-map.js";

interface Given {
  archive: Archive;
  plan: Plan;
  input: PlanInput;
  target: Target;
  namespaces: NamespaceMap;
  /** The storage classes that a mapping gives to claims. The backup knew nothing of them. */
  newClasses: readonly string[];
}

/** Leaves a gap for each object that a restored one needs, and that the target will not have. */
export async function reportMissingReferences(given: Given, journal: Journal): Promise<void> {
  const { plan, target } = given;
  const finder = new NeedFinder(given, await loadKubernetesRules());
  const needs = new Map<string, Set<string>>();
  for (const { item, action, stage } of plan.steps.values()) {
    if (action === "skip" || action === "fail" || stage > plan.lastStage) continue;
    for (const id of finder.needsOf(item)) upsert(needs, id, () => new Set()).add(item.id);
  }
  if (needs.size === 0) return;

  for (const id of finder.outputs()) needs.delete(id);
  await target.lookUp(needs.keys());
  const pruned = new Set(plan.pruning?.deletions.map(({ id }) => id));
  for (const [id, referrers] of needs) {
    if (target.has(id) && !pruned.has(id)) continue;
    const state = target.live.unreadable.has(id)
      ? "it cannot be read in the target"
      : pruned.has(id)
        ? "--prune deletes it"
        : "the target lacks it";
    const cause = finder.wasDying(id)
      ? `it was being deleted when the backup ran, and ${state}; create it there, or restore an earlier backup`
      : finder.isArchived(id)
        ? `the filter leaves it out and ${state}; restore it with --id`
        : `the backup left it out and ${state}; create it there, or back up with a set that takes it`;
    journal.warn("reference-left-out", `${id} is needed by ${formatList([...referrers], 5)}, but ${cause}`, id);
  }
}

/** All IDs here are the target's. */
class NeedFinder {
  readonly #types: TypeIndex;
  readonly #links: LinkFinder;
  /** The links that the release which wrote the archive did not follow, if it is such a one. */
  readonly #unfollowed: LinkFinder | undefined;
  readonly #guesser: Guesser;
  /** Rules for objects that are not the archive's to bring. */
  readonly #notNeeded: Selector[];
  /** What the backup could not take, or was told not to. */
  readonly #leftOut: Set<string>;
  /** What the backup looked for, and the source did not have. */
  readonly #dangling: Set<string>;
  /** Archived while they were being deleted, and so not restored. */
  readonly #dying = new Set<string>();
  /** By referrer: the same, as far as the backup recorded who needs it. */
  readonly #recorded = new Map<string, Set<string>>();
  /** Per archived object that this run does not bring: its ID in the archive. */
  readonly #unchosen = new Map<string, string>();

  constructor(
    private readonly given: Given,
    private readonly kubernetes: KubernetesRules,
  ) {
    const { archive, input, target, namespaces, plan } = given;
    const { set } = archive.manifest;
    this.#types = new TypeIndex([...archive.objects.types.values(), ...target.discovery.types.all, ...BUILTIN_TYPES]);
    this.#links = archiveLinkFinder(archive, kubernetes, this.#types);
    // The release that began to follow every product's references also began to list what it did not find.
    const isEarlier = archive.manifest.purpose !== "undo" && archive.closing.dangling === undefined;
    this.#unfollowed = isEarlier
      ? linkFinderFor(set, kubernetes, this.#types, inheritedBy(set, kubernetes))
      : undefined;
    this.#guesser = new Guesser(kubernetes, set.references, this.#types);
    this.#notNeeded = [...kubernetes.madeByCluster, ...kubernetes.madeByTarget, ...input.rules.skip];

    const inTarget = (id: string) => namespaces.id(parseId(id));
    const { leftOut, warnings } = archive.closing;
    for (const pair of leftOut) upsert(this.#recorded, inTarget(pair.id), () => new Set()).add(inTarget(pair.target));
    const warned = (wanted: string) => warnings.flatMap(({ code, id }) => (code === wanted && id ? inTarget(id) : []));
    // Earlier releases recorded an excluded object only in its warning.
    this.#leftOut = new Set([...leftOut.map((pair) => inTarget(pair.target)), ...warned("reference-left-out")]);
    for (const name of given.newClasses) this.#leftOut.add(formatId({ resource: STORAGE_CLASSES, name }));
    this.#dangling = new Set(warned("reference-dangling"));
    for (const entry of archive.objects.entries.values()) {
      const id = namespaces.moves.size > 0 ? namespaces.id(entry) : entry.id;
      const step = plan.steps.get(id);
      if (!step) this.#unchosen.set(id, entry.id);
      else if (step.item.skip && archive.objects.read(entry).metadata.deletionTimestamp) this.#dying.add(id);
    }
  }

  wasDying(id: string): boolean {
    return this.#dying.has(id);
  }

  isArchived(id: string): boolean {
    return this.#unchosen.has(id);
  }

  /** The objects that it needs and that this run does not bring. It is read as it will be written. */
  needsOf(item: Item): string[] {
    const { archive, input, plan } = this.given;
    // Another tool does not say what it missed, so there a name that leads nowhere counts too.
    const isForeign = archive.format !== "kubestow";
    const lacks = (id: string) => this.#leftOut.has(id) || this.#unchosen.has(id) || this.#dying.has(id);
    const isBrought = (id: string) => plan.steps.has(id) && !this.#dying.has(id);
    const isWhole = this.#leftOut.size + this.#unchosen.size + this.#dying.size === 0;
    if (isWhole && !isForeign && !this.#unfollowed) return [];
    const mayGuess = this.#guesser.mayGuess(item.type, () => input.items.bodies.get(item.body));
    const recorded = this.#recorded.get(item.id);
    if (!mayGuess && !recorded && item.refersTo.every(isBrought)) return [];

    const object = input.items.read(item);
    const declared = this.#links.linksOf(item.type, object);
    const guesses = mayGuess ? this.#guesser.guessesOf(item.type, object, declared) : [];
    const idsOf = (link: Link, isSure: boolean): string[] => {
      if (link.optional && !link.ifPresent) return [];
      if (link.isNumbered) return [...(recorded ?? [])].filter((id) => isNumberedAs(formatId(link.target), id));
      if (link.labels !== undefined) {
        const place = formatId({ ...link.target, name: "" });
        return [...(recorded ?? [])].filter((id) => id.startsWith(place));
      }
      const id = describeTarget(link);
      // Without the kind's CRD, only the backup knows the true ID.
      const namesakes = link.unknownKind ? [...(recorded ?? [])].filter((one) => this.#isUnserved(one, link)) : [];
      if (namesakes.length > 0) return namesakes;
      return lacks(id) || (isSure && !link.optional && !this.#dangling.has(id)) ? [id] : [];
    };
    return [
      ...declared.flatMap((link) => idsOf(link, isForeign)),
      ...(this.#unfollowed?.linksOf(item.type, object) ?? []).flatMap((link) =>
        idsOf(link, isForeign || !this.#wouldHaveTaken(link.target)),
      ),
      ...guesses.flatMap((guess) => idsOf(guess, isForeign && guess.isSure)),
    ].filter((id) => !isBrought(id) && !this.#isNotNeeded(id));
  }

  /** What the controllers of the restored objects will make. */
  *outputs(): Iterable<string> {
    const { plan, input, archive } = this.given;
    const { makes } = this.kubernetes;
    const finder = linkFinderFor(archive.manifest.set, this.kubernetes, this.#types, makes);
    for (const { item, action } of plan.steps.values()) {
      if (item.skip || action === "fail") continue;
      yield* item.outputs;
      if (makes.some(({ from }) => matcherOf(from).coversType(item.type)))
        yield* finder.linksOf(item.type, input.items.read(item)).map(describeTarget);
    }
  }

  /** Whether the set selects that very name, so that the source cannot have had what the archive lacks. */
  #wouldHaveTaken(target: Identity): boolean {
    const { manifest, closing } = this.given.archive;
    const type = typeOf(target, this.#types);
    const isUnlisted = [type.resource, `*.${groupOfType(type)}`].some((one) => closing.unlisted?.includes(one));
    if (closing.result !== "complete" || isUnlisted) return false;
    const moved = [...this.given.namespaces.moves].find(([, to]) => to === target.namespace);
    const source = { ...target, namespace: moved?.[0] ?? target.namespace };
    if (isBeyondNamespaces(manifest.filter)) return false;
    const only = manifest.filter?.namespaces;
    if (only && !(source.namespace && globMatcher(only)(source.namespace))) return false;
    const { include, exclude } = manifest.set;
    return (
      include.some((rule) => matcherOf(rule).matchesId(type, source) === true) &&
      exclude.every((rule) => matcherOf(rule).matchesId(type, source) === false)
    );
  }

  #isUnserved(id: string, { target }: Link): boolean {
    const { resource, name } = parseId(id);
    return name === target.name && !this.#types.get(resource);
  }

  #isNotNeeded(id: string): boolean {
    const { objects } = this.given.archive;
    const entry = objects.entries.get(this.#unchosen.get(id) ?? "");
    if (entry) return firstMatch(this.#notNeeded, entry.type, objects.read(entry)) !== undefined;
    const identity = parseId(id);
    const type = typeOf(identity, this.#types);
    return this.#notNeeded.some((rule) => matcherOf(rule).matchesId(type, identity) === true);
  }
}
