import { groupBy, unique } from "../model/collections.js";
import { isLegalName, isLegalNamespace } from "../model/id.js";
import { groupOfType, type ServedType } from "../model/resource-type.js";
import { globMatcher, literalsOf } from "../resourceset/glob.js";
import type { Matcher } from "../resourceset/matcher.js";

/** One read of one kind. No two listings overlap, unless the kind cannot be listed. */
export interface Listing {
  type: ServedType;
  namespace?: string | undefined;
  labels?: string | undefined;
  /** Only these objects, each read by its name. */
  names?: string[] | undefined;
}

/** Where the objects may be. */
export interface Scope {
  /** The globs of `--namespace`. */
  only?: readonly string[] | undefined;
  /** Whether nothing in a namespace is wanted. */
  isExcluded?: ((namespace: string, type: ServedType) => boolean) | undefined;
  /** The cluster's namespaces, if known. */
  existing?: readonly string[] | undefined;
}

/** Past this many, one list is cheaper than a request for each. */
const MAX_NAMES = 16;
const MAX_GLOBBED_NAMESPACES = 32;

/** What cannot be created cannot be restored: such kinds are computed, like metrics. */
export function isStored(type: ServedType): boolean {
  const { verbs } = type.versions[0];
  return verbs.includes("create") && verbs.includes("get") && !isComputedGroup(groupOfType(type));
}

function isComputedGroup(group: string): boolean {
  return /(?:^|\.)metrics\.k8s\.io$/.test(group);
}

/** The fewest and narrowest reads that show every object of a type which the matchers could take. */
export function listingsFor(type: ServedType, all: readonly Matcher[], scope: Scope): Listing[] {
  const matchers = all.filter((matcher) => matcher.coversType(type));
  if (matchers.length === 0 || (scope.only && !type.namespaced)) return [];
  const places = matchers.map((matcher) => (type.namespaced ? namespacesFor(type, matcher, scope) : undefined));
  if (places.includes(undefined)) return narrowest(type, undefined, matchers);
  const pairs = matchers.flatMap((matcher, index) =>
    (places[index] ?? []).map((namespace) => ({ matcher, namespace })),
  );
  return [...groupBy(pairs, ({ namespace }) => namespace)].flatMap(([namespace, here]) =>
    narrowest(type, namespace, unique(here.map(({ matcher }) => matcher))),
  );
}

/** `undefined` stands for all namespaces at once. */
function namespacesFor(
  type: ServedType,
  matcher: Matcher,
  { only, isExcluded, existing }: Scope,
): string[] | undefined {
  const inScope = only ? globMatcher(only) : () => true;
  const wanted = (namespace: string) =>
    inScope(namespace) && !isExcluded?.(namespace, type) && matcher.coversNamespace(namespace, type);
  const literal = matcher.narrowing.namespaces ?? literalsOf(only);
  if (literal) return unique(literal).filter(isLegalNamespace).filter(wanted);
  const globbed = existing?.filter(wanted);
  const isFew =
    globbed && existing && globbed.length <= MAX_GLOBBED_NAMESPACES && globbed.length * 2 <= existing.length;
  // Whoever narrows a backup to some namespaces may be allowed no others.
  return isFew || only ? globbed : undefined;
}

function narrowest(type: ServedType, namespace: string | undefined, matchers: readonly Matcher[]): Listing[] {
  const nameLists = matchers.map(({ narrowing }) => narrowing.names);
  const names = unique(nameLists.flatMap((list) => list ?? []));
  const canList = type.versions[0].verbs.includes("list");
  const canGet = names.length > 0 && (namespace !== undefined || !type.namespaced);
  const areAllNamed = canGet && !nameLists.includes(undefined);
  const byName = { type, namespace, names: names.filter(isLegalName) };
  if (areAllNamed && (!canList || names.length <= MAX_NAMES)) return [byName];
  const [labels, ...others] = unique(matchers.map(({ narrowing }) => narrowing.labels));
  const whole = { type, namespace, labels: others.length === 0 ? labels : undefined };
  // A kind with no list verb is asked all the same, so that the refusal leaves a gap.
  return canGet && !canList ? [byName, whole] : [whole];
}
