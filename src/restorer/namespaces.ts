import type { Archive } from "../archive/archive.js";
import { learnNamespaces } from "../collector/namespaces.js";
import type { Cluster } from "../model/cluster.js";
import type { ResourceType } from "../model/resource-type.js";
import { hasNamespaceLabels } from "../resourceset/namespace-rules.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import { matcherOf } from "../resourceset/selector.js";
import { selectorsIn } from "../resourceset/selectors-in.js";
import type { Items } from "./prepare/item.js";

/**
 * Lets rules see Namespaces. An archived object has the archive's, also once it is moved, or else the target's. An
 * object of the target has the target's, or else the one that the restore will create.
 */
export async function joinNamespaces(
  cluster: Cluster,
  targetTypes: readonly ResourceType[],
  { manifest, objects }: Archive,
  rules: RestoreRules,
  moves: ReadonlyMap<string, string>,
): Promise<void> {
  const archived = new Set([...objects.entries.values()].flatMap(({ namespace }) => namespace ?? []));
  const names = [...archived].map((name) => moves.get(name) ?? name);
  const live = await learnNamespaces(cluster, targetTypes, selectorsIn(manifest.set, rules), { names });
  if (!live) return;
  const origins = new Map([...moves].map(([from, to]) => [to, from]));
  objects.lackedNamespace = (name) =>
    objects.ownNamespace(origins.get(name) ?? name) ?? live.get(moves.get(name) ?? name);
  for (const type of targetTypes) type.namespaceOf = (name) => live.get(name) ?? objects.namespaceOf(name);
}

/** Some rules are first asked during the writes. One that has no answer must fail before those. */
export function requireNamespaceLabels({ manifest }: Archive, rules: RestoreRules, items: Items): void {
  const { all } = selectorsIn({ ...manifest.set, include: [], dependents: [], exclude: [] }, rules);
  for (const matcher of all.filter(hasNamespaceLabels).map(matcherOf))
    for (const item of items.all)
      if (!item.skip && matcher.coversType(item.type)) matcher.matches(item.type, items.read(item));
}
