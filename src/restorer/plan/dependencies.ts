import type { Ownership } from "../../holds/schedule.js";
import { kindRule } from "../../kinds/index.js";
import { isBuiltin } from "../../model/builtin-types.js";
import { append } from "../../model/collections.js";
import { crdId, namespaceId } from "../../model/id.js";
import { compact, type Item, NONE, ownerIdsOf } from "../prepare/item.js";
import { apiServiceId } from "./serving.js";
import type { Decision, Decisions, Dependency } from "./step.js";

export const PREFERRED = 0;
const OWNERSHIP = 1;
export const REQUIRED = 2;

/** Every reason for one object to come after another. The result may have cycles. */
export function findDependencies(decisions: Decisions): (decision: Decision) => readonly Dependency<Decision>[] {
  const edges = Array<readonly Dependency<Decision>[]>(decisions.size);
  const edgesOf = ({ index }: Decision) => edges[index] ?? NONE;
  const fromOthers = new Map<Decision, Dependency<Decision>[]>();
  const share = listSharer<Decision>();
  for (const decision of decisions.values()) {
    const { item } = decision;
    const own: Dependency<Decision>[] = [];
    const add = (from: Decision, on: Decision | undefined, strength: number, blocks: boolean) => {
      if (!on || from === on || from.item.skip || on.item.skip) return;
      if (from === decision) own.push({ on, strength, blocks });
      else append(fromOthers, from, { on, strength, blocks });
    };
    for (const id of prerequisites(item)) {
      const on = decisions.get(id);
      // A Namespace or CRD that could not be updated still does its job.
      add(decision, on, REQUIRED, !on?.live);
    }
    const { precedesOwner, isRevision } = kindRule(item.resource);
    for (const owner of ownersOf(decision, decisions)) {
      if (precedesOwner) add(owner, decision, OWNERSHIP, false);
      else if (!owner.item.outputs.includes(item.id)) add(decision, owner, OWNERSHIP, true);
      // A revision starts pods, so it also waits for what could block its owner.
      if (isRevision) for (const above of ownersOf(owner, decisions)) add(decision, above, OWNERSHIP, true);
    }
    for (const id of item.outputs) add(decision, decisions.get(id), OWNERSHIP, true);
    for (const { target, ownerKind } of item.uidLinks)
      if (target && !ownerKind) add(decision, decisions.get(target), PREFERRED, false);
    for (const id of item.refersTo)
      if (!item.precedes?.includes(id)) add(decision, decisions.get(id), PREFERRED, false);
    for (const later of item.precedes?.flatMap((id) => decisions.get(id) ?? []) ?? []) {
      // It also waits for a create that has failed, which it would otherwise spoil for every rerun.
      if (decision.action !== "skip" && !decision.live && !later.live) add(later, decision, OWNERSHIP, true);
    }
    edges[decision.index] = share(own);
  }
  for (const [decision, more] of fromOthers) edges[decision.index] = [...edgesOf(decision), ...more];
  return edgesOf;
}

/** Most objects wait only for their Namespace, as the one before them does. Then they get the same list. */
export function listSharer<T>(): (list: readonly Dependency<T>[]) => readonly Dependency<T>[] {
  let last: readonly Dependency<T>[] = NONE;
  const isAt = ({ on, strength, blocks }: Dependency<T>, index: number) =>
    on === last[index]?.on && strength === last[index].strength && blocks === last[index].blocks;
  return (list) => {
    if (list.length !== last.length || !list.every(isAt)) last = compact(list);
    return last;
  };
}

function prerequisites(item: Item): string[] {
  const definitions = isBuiltin(item.resource) ? [] : [crdId(item.resource), apiServiceId(item)];
  return [
    ...(item.namespace ? [namespaceId(item.namespace)] : []),
    ...definitions,
    ...item.requires,
    ...(item.needs ?? []),
  ];
}

export function ownersOf<T extends Decision>({ item }: Decision, all: ReadonlyMap<string, T>): T[] {
  return ownerIdsOf(item).flatMap((id) => all.get(id) ?? []);
}

export function ownershipOf<T extends Decision>(all: ReadonlyMap<string, T>): Ownership<T> {
  let owned: Map<T, T[]> | undefined;
  const index = () => {
    const byOwner = new Map<T, T[]>();
    for (const one of all.values()) for (const owner of ownersOf(one, all)) append(byOwner, owner, one);
    return byOwner;
  };
  return {
    ownersOf: (one) => ownersOf(one, all),
    ownedBy(owner) {
      owned ??= index();
      return owned.get(owner) ?? [];
    },
  };
}

/** Finds the objects that are not whole without a given one: its owners and its referrers. */
export function dependentsFinder<T extends Decision>(all: ReadonlyMap<string, T>): (one: T) => T[] {
  const referrers = new Map<string, T[]>();
  for (const one of all.values())
    for (const id of [...one.item.refersTo, ...one.item.outputs]) append(referrers, id, one);
  return (one) => [...ownersOf(one, all), ...(referrers.get(one.item.id) ?? [])];
}
