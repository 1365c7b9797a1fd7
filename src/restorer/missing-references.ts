// What a restored object cannot work without, and the target will not have.

import { canonicalJson } from "../json/json.js";
import { upsert } from "../model/collections.js";
import type { Journal } from "../model/events.js";
import { NAMESPACES, parseId } from "../model/id.js";
import { allOf, formatList, shellWord } from "../model/words.js";
import { type KubernetesRules, loadKubernetesRules } from "../resourceset/kubernetes-rules.js";
import { linkFinderFor } from "../resourceset/links/known-references.js";
import { describeTarget } from "../resourceset/links/links.js";
import { loadBuiltinRules } from "../resourceset/own-rules.js";
import type { Selector } from "../resourceset/selector-schema.js";
import { type Lack, serversOf } from "../selection/servers.js";
import { NAMING_KINDS } from "../selection/serving-kinds.js";
import { NeedFinder, type NeedsInput, type Omission, type Skips } from "./need-finder.js";
import { isRestored } from "./plan/step.js";
import type { Item } from "./prepare/item.js";

/** Per object that is lacking: who lacks it, by the verb that ties them. IDs are the target's. */
type Needs = Map<string, Map<Lack["verb"], Set<string>>>;

export async function reportMissingReferences(given: NeedsInput, journal: Journal): Promise<void> {
  const { plan, target, input } = given;
  const kubernetes = await loadKubernetesRules();
  const finder = new NeedFinder(given, kubernetes, await skipsOf(input.rules.skip, kubernetes));
  const restored = [...plan.steps.values()].filter((step) => isRestored(step, plan)).map(({ item }) => item);
  const needs: Needs = new Map();
  const add = ({ id, by, verb }: Lack) => {
    const byVerb = upsert(needs, id, () => new Map());
    upsert(byVerb, verb, () => new Set()).add(by);
  };
  for (const item of restored) for (const id of finder.needsOf(item)) add({ id, by: item.id, verb: "is needed by" });
  for (const lack of await lackingServers(given, restored, finder)) add(lack);
  if (needs.size === 0) return;

  for (const id of finder.outputs()) needs.delete(id);
  await target.lookUp(needs.keys());
  const pruned = new Set(plan.pruning?.deletions.map(({ id }) => id));
  for (const [id, ties] of needs) {
    const isPresent = target.has(id) && !pruned.has(id);
    if (isPresent && servesAll(given, kubernetes, id, ties.get("serves"))) continue;
    const isBrought = plan.steps.has(id) && !finder.omissionOf(id);
    if (isBrought && (!isPresent || !plan.steps.get(id)?.item.keepExisting)) continue;
    const tied = allOf([...ties].map(([verb, ids]) => `${verb} ${formatList([...ids], 5)}`));
    if (isPresent) {
      const message = `${id} ${tied}, but the target's own does not; adapt it there, or replace it with --id ${shellWord(id)}`;
      journal.warn("needs-missing", message, id);
      continue;
    }
    const absence = pruned.has(id) ? "--prune deletes it" : "the target lacks it";
    const state = target.live.unreadable.has(id) ? "it cannot be read in the target" : absence;
    const omission = finder.omissionOf(id);
    const [cause, remedy] = omission
      ? explain(omission, given)
      : ["the backup left it out", "create it there, or back up with a set that takes it"];
    journal.warn(
      omission ? "needs-missing" : "reference-left-out",
      `${id} ${tied}, but ${cause} and ${state}; ${remedy}`,
      id,
    );
  }
}

async function skipsOf(rules: readonly Selector[], { always }: KubernetesRules): Promise<Skips> {
  const added = rules.filter((rule) => rule.required !== false && !always.skip.includes(rule));
  const builtin = added.length > 0 ? await loadBuiltinRules() : new Set();
  const own = added.filter((rule) => !builtin.has(canonicalJson(["skip", rule])));
  return { own, harmless: rules.filter((rule) => !own.includes(rule)) };
}

async function lackingServers(given: NeedsInput, restored: readonly Item[], finder: NeedFinder): Promise<Lack[]> {
  const { archive, namespaces, filter, input, plan, target } = given;
  const isKeptServer = ({ resource, keepExisting }: Item) => keepExisting && NAMING_KINDS.includes(resource);
  const hasKeptServer = (filter || archive.manifest.filter) && [...input.items.all].some(isKeptServer);
  // An undo has only what a restore changed.
  if ((!finder.omitsAny && !hasKeptServer) || input.destination.isUndo) return [];
  const places = new Set(restored.flatMap(({ role, namespace }) => (role === "selected" && namespace) || []));
  // What serves a shared object is its own application's concern. An account, though, is of no use without its rights.
  const isServed = (item: Item) =>
    item.resource === NAMESPACES
      ? !filter || (filter.takesNamespaces && places.has(item.name))
      : item.role !== "shared" || (item.resource === "serviceaccounts" && places.has(item.namespace ?? ""));
  const served = restored.filter((item) => isServed(item) && !isKeptServer(item));
  const lacks = await serversOf(archive, new Set(served.map(({ origin, id }) => origin ?? id)));
  const inTarget = (id: string) => namespaces.id(parseId(id));
  const lacking = lacks
    .map(({ id, by, verb }) => ({ id: inTarget(id), by: inTarget(by), verb }))
    .filter(({ id }) => !finder.isNotNeeded(id) && (finder.omissionOf(id) || !plan.steps.get(id)?.item.skip));
  await target.lookUp(lacking.map(({ id }) => id));
  // A user who is confined to a namespace cannot see what serves it. What is there already is served as it was before.
  const { unreadable } = target.live;
  return lacking.filter(({ id, by }) => !(unreadable.has(id) && (target.has(by) || unreadable.has(by))));
}

/** A binding or webhook of the same name may be for another installation. A copy has a check of its own. */
function servesAll(
  { archive, target, input }: NeedsInput,
  kubernetes: KubernetesRules,
  id: string,
  served: Iterable<string> = [],
): boolean {
  const type = target.discovery.types.get(parseId(id).resource);
  const live = type && NAMING_KINDS.includes(type.resource) && !input.destination.isCopy && target.read(id);
  if (!live) return true;
  const finder = linkFinderFor(archive.manifest.set, kubernetes, target.discovery.types, kubernetes.serves);
  const named = new Set(finder.linksOf(type, live).map(describeTarget));
  return [...served].every((one) => named.has(one));
}

function explain({ entry, by }: Omission, { filter }: NeedsInput): [cause: string, remedy: string] {
  if (by === "deletion") return ["it was being deleted when the backup ran", "--include-deleting brings it back"];
  if (by === "skip")
    return [
      "a skip rule leaves it out",
      "create it there, narrow that rule, or give it `required: false` if something else provides it",
    ];
  const flag = filter?.excludes(entry);
  if (flag) return [`${flag} leaves it out`, "create it there, or drop that flag"];
  const alone = `restore it with --id ${shellWord(entry.id)}`;
  return ["the filter leaves it out", filter?.isWhole ? `${alone} --whole` : `add --whole, or ${alone}`];
}
