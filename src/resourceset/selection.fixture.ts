import { formatId, idOf, namespaceId } from "../model/id.js";
import { groupOf } from "../model/object.js";
import { loadKubernetesRules } from "./kubernetes-rules.js";
import { labelMatcher } from "./label-selector.js";
import { describeTarget, LinkFinder } from "./links.js";
import { loadSet } from "./load.js";
import { firstMatch } from "./selector.js";

/** Objects with their type, ID, and the owners that their scene annotation names. */
export function entriesOf(objects, types) {
  const typeOf = (apiVersion, kind) => types.ofGroupKind(groupOf(apiVersion), kind);
  return objects.map((object) => {
    const type = typeOf(object.apiVersion, object.kind);
    const named = object.metadata.annotations?.["scene.example.test/owner"]?.split(";") ?? [];
    const owners = named.map((owner) => {
      const [apiVersion, kind, name] = owner.split(",");
      const { resource, namespaced } = typeOf(apiVersion, kind);
      return formatId({ resource, namespace: namespaced ? object.metadata.namespace : undefined, name });
    });
    return { id: idOf(type.resource, object), type, object, owners };
  });
}

/** What a set's rules mean for some objects, with no cluster: the IDs taken, and the links that would warn. */
export async function select(specifier, objects, types) {
  const { set } = await loadSet(specifier);
  const { references, provenance } = await loadKubernetesRules();
  const finder = new LinkFinder([...references, ...provenance, ...set.references], set.settings, types);
  const entries = entriesOf(objects, types);
  const isIn = (selectors, { type, object }) => firstMatch(selectors, type, object) !== undefined;
  const taken = new Set();
  const problems = new Set();

  const take = (entry) => {
    if (taken.has(entry.id) || isIn(set.exclude, entry)) return;
    taken.add(entry.id);
    for (const other of entries) {
      if (other.id === namespaceId(entry.object.metadata.namespace)) take(other);
      if (other.owners.includes(entry.id) && isIn(set.dependents, other)) take(other);
    }
    for (const link of finder.linksOf(entry.type, entry.object)) {
      const targets = entries.filter((other) => isTarget(link, other));
      if (set.follow) targets.forEach(take);
      if (targets.length === 0 && !link.optional && !link.unknownKind) problems.add(`missing ${describeTarget(link)}`);
      const leftOut = targets.filter((target) => !set.follow && !isIn(set.include, target));
      for (const { id } of leftOut) problems.add(`left out ${id}`);
    }
  };
  entries.filter((entry) => isIn(set.include, entry)).forEach(take);
  const left = entries.map(({ id }) => id).filter((id) => !taken.has(id));
  return { taken: [...taken].sort(), left: left.sort(), problems: [...problems] };
}

function isTarget({ target, labels }, { id, type, object: { metadata } }) {
  if (labels === undefined) return id === formatId(target);
  const isBeside = type.resource === target.resource && metadata.namespace === target.namespace;
  return isBeside && labelMatcher(labels)(metadata.labels);
}
