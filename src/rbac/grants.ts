import { isStored, listingsFor } from "../collector/listings.js";
import { RECORD_NAME } from "../holds/record.js";
import { isBuiltin } from "../model/builtin-types.js";
import { groupBy } from "../model/collections.js";
import { CRDS, NAMESPACES, splitResource } from "../model/id.js";
import type { ResourceType, ServedType } from "../model/resource-type.js";
import { literalsOf } from "../resourceset/glob.js";
import type { KubernetesRules } from "../resourceset/kubernetes-rules.js";
import type { Manager } from "../resourceset/managers.js";
import { setOf } from "../resourceset/resolve.js";
import type { Reference, ResolvedSet, Rule } from "../resourceset/schema.js";
import { matcherOf } from "../resourceset/selector.js";
import { kindRule } from "../restorer/kinds/index.js";
import { EVERYTHING, type KindResolver, type Kinds, probe } from "./kinds.js";

/** Permission for one kind, in one namespace or in all. */
export interface Grant extends Kinds {
  namespace?: string | undefined;
  verbs: string[];
  names?: string[] | undefined;
}

interface BackupScope {
  set: ResolvedSet;
  namespaces: string[] | undefined;
  stateNamespace: string;
}

const READ = ["get", "list"];
const STORED = { name: "v1", verbs: [...READ, "create"], hasStatus: false };

/** What the collector will ask for, worked out by the same planning that it uses. */
export function grantsForBackup(
  { set, namespaces, stateNamespace }: BackupScope,
  kubernetes: KubernetesRules,
  kinds: KindResolver,
): Grant[] {
  const selected = [set.include, set.dependents].flatMap((rules) => listGrants(rules, set, namespaces, kinds));
  const workloads = selected.filter(({ resource }) => kindRule(resource).role === "workload");
  const helm = kubernetes.provenance.flatMap((reference) =>
    workloads.flatMap((from) => targetGrants({ ...reference, namespace: undefined }, from, set, kinds)),
  );
  const taken = withReferenced(
    [...selected, ...(set.follow ? helm : [])],
    [...kubernetes.references, ...set.references],
    set,
    kinds,
  );
  const record = { resource: "configmaps", namespace: stateNamespace, verbs: READ, names: [RECORD_NAME] };
  return [...taken, ...containerGrants(taken, set, namespaces), record];
}

export function grantsForPreserve(set: ResolvedSet, managers: readonly Manager[], kinds: KindResolver): Grant[] {
  const selected = listGrants(
    setOf(set.restore.preserve, [], `${set.name} preserve`).include,
    setOf([]),
    undefined,
    kinds,
  );
  const managing = managers.map(({ resource, disarm }) => ({ resource, verbs: disarm ? ["list", "patch"] : ["list"] }));
  return [...selected, ...managing, { resource: NAMESPACES, verbs: READ }, { resource: CRDS, verbs: READ }];
}

function typeOf({ resource, type }: Kinds): ResourceType {
  const { plural, group } = splitResource(resource.replaceAll("*", "x"));
  return type ?? probe(group, plural);
}

function listGrants(
  rules: readonly Rule[],
  set: ResolvedSet,
  only: string[] | undefined,
  resolver: KindResolver,
): Grant[] {
  const pairs = rules.flatMap((rule) => resolver.ofRule(rule).map((kinds) => ({ rule, kinds })));
  return [...groupBy(pairs, ({ kinds }) => kinds.resource).values()].flatMap((same) => {
    const { kinds } = same[0] as (typeof same)[number];
    const type = { versions: [STORED], ...typeOf(kinds) } as ServedType;
    if (!isStored(type) || (kinds.type && isExcluded(kinds.type, set))) return [];
    // A kind that is only a name stands for whatever the rule covers.
    const matchers = same.map(({ rule }) =>
      kinds.type ? matcherOf(rule) : { ...matcherOf(rule), coversType: () => true },
    );
    const listings = listingsFor(type, matchers, { only });
    for (const { rule } of listings.some(({ namespace }) => !namespace) && type.namespaced ? same : []) {
      const globs = rule.namespaces ?? only;
      if (globs && !literalsOf(globs))
        resolver.widenings.add(`${rule.origin}: the glob ${globs.join(", ")} widens the grant to all namespaces`);
    }
    for (const { rule } of listings.some(({ names }) => !names) ? same : []) {
      if (rule.names ?? rule.labels ?? rule.fields)
        resolver.widenings.add(
          `${rule.origin}: a role cannot match by glob, label or field, so it covers every object of the kind`,
        );
    }
    return listings.map(({ namespace, names }) => ({ ...kinds, namespace, names, verbs: READ }));
  });
}

function isExcluded(type: ResourceType, { exclude }: ResolvedSet): boolean {
  return exclude.some((rule) => matcherOf(rule).coversWholeType(type));
}

/** Adds the targets of references, and of theirs, until nothing new turns up. */
function withReferenced(
  start: readonly Grant[],
  references: readonly Reference[],
  set: ResolvedSet,
  resolver: KindResolver,
): Grant[] {
  const keyOf = ({ resource, namespace, verbs, names }: Grant) => JSON.stringify([resource, namespace, verbs, names]);
  const grants = new Map(start.map((grant) => [keyOf(grant), grant]));
  for (const from of grants.values()) {
    for (const reference of references.filter((one) => holds(from, one, set, resolver))) {
      for (const grant of targetGrants(reference, from, set, resolver))
        if (!grants.has(keyOf(grant))) grants.set(keyOf(grant), grant);
    }
  }
  return [...grants.values()];
}

function holds(from: Grant, { from: selector }: Reference, set: ResolvedSet, resolver: KindResolver): boolean {
  // A token Secret's account is worth having, but not worth reading all accounts for in every set that takes a Secret.
  if (from.resource === "secrets" && selector.fields && !set.include.some(({ fields }) => fields === selector.fields))
    return false;
  if (from.resource === EVERYTHING || matcherOf(selector).coversType(typeOf(from))) return true;
  if (!from.resource.includes("*") || !selector.resources) return false;
  const { group } = splitResource(from.resource);
  return resolver
    .silently()
    .ofRule({ ...selector, origin: "" })
    .some(({ resource }) => splitResource(resource).group === group);
}

function targetGrants(reference: Reference, from: Grant, set: ResolvedSet, resolver: KindResolver): Grant[] {
  const { to, kindFrom, group, path, labels, namespaceFrom, namespace, pattern } = reference;
  const origin = `the reference at ${path}`;
  const isRoleRef = path === "roleRef" && isBuiltin(from.resource);
  const targets = [
    ...(to ? resolver.ofWord(to, origin) : []),
    ...(isRoleRef ? resolver.ofWord("clusterroles", origin) : []),
    ...(isRoleRef && typeOf(from).namespaced ? resolver.ofWord("roles.rbac.authorization.k8s.io", origin) : []),
    ...(kindFrom && !isRoleRef ? (group ? resolver.ofGroupGlob(group, origin) : resolver.ofAnyKind(origin)) : []),
  ];
  const staysPut = !namespaceFrom && !namespace && !pattern?.includes("<namespace>");
  return targets
    .filter(({ type }) => !type || !isExcluded(type, set))
    .map((kinds) => ({
      ...kinds,
      namespace: typeOf(kinds).namespaced && staysPut ? from.namespace : undefined,
      verbs: labels ? READ : ["get"],
    }));
}

function containerGrants(taken: readonly Grant[], set: ResolvedSet, only: string[] | undefined): Grant[] {
  const namespaced = taken.filter((grant) => typeOf(grant).namespaced);
  const isEverywhere = namespaced.some(({ namespace }) => !namespace) || (only && !literalsOf(only));
  // kube-system's UID is the cluster's id.
  const names = isEverywhere ? undefined : ["kube-system", ...namespaced.flatMap(({ namespace }) => namespace ?? [])];
  const custom = taken.map(({ resource }) => resource).filter((resource) => !isBuiltin(resource));
  const needsAllCrds =
    custom.some((resource) => resource.includes("*")) || set.include.some(({ crdLabels }) => crdLabels);
  const crds = custom.length > 0 ? [{ resource: CRDS, verbs: READ, names: needsAllCrds ? undefined : custom }] : [];
  return [{ resource: NAMESPACES, verbs: READ, names }, ...crds];
}
