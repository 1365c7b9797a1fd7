import { joinResource } from "../model/id.js";
import { groupOf } from "../model/object.js";
import type { RancherSetFile } from "./rancher-format.js";
import { combineRules } from "./restore-rules.js";
import type { RestoreRules } from "./restore-schema.js";
import type { ResolvedSet, SetFile } from "./schema.js";
import type { Selector } from "./selector-schema.js";

/** One set's own rules, and the sets that it builds on. */
export interface Layer {
  own: ResolvedSet;
  extends: Layer[];
  borrows: Layer[];
  /** For a file in Rancher's format: as `borrows`, but with all restore rules, since that format has none. */
  adopts: Layer[];
}

export interface ParsedLayer {
  own: ResolvedSet;
  parents: Record<"extends" | "borrows" | "adopts", string[]>;
}

export function layerOfNative({ metadata: { name }, spec }: SetFile): ParsedLayer {
  const { extends: extended, borrows, ...rest } = spec;
  const located = (key: "include" | "dependents" | "exclude") =>
    spec[key].map((selector: Selector, index) => ({ ...selector, origin: `${name}@${spec.version} ${key}[${index}]` }));
  const selection = { include: located("include"), dependents: located("dependents"), exclude: located("exclude") };
  return { own: { name, ...rest, follow: true, ...selection }, parents: { extends: extended, borrows, adopts: [] } };
}

export function layerOfRancher(file: RancherSetFile): ParsedLayer {
  const { name } = file.metadata;
  const include = file.resourceSelectors.map((rancher, index) => ({
    rancher,
    origin: `${name} resourceSelectors[${index}]`,
  }));
  const controllers = (file.controllerReferences ?? []).map(({ apiVersion, resource, namespace, name }) => ({
    resource: joinResource(resource, groupOf(apiVersion)),
    namespace,
    name,
  }));
  const rules = { include, dependents: [], exclude: [], references: [], restore: combineRules([{ controllers }]) };
  // The operator has its restore rules built in; here the built-in set supplies them, and `cluster` every known link.
  const parents = { extends: [], borrows: ["cluster"], adopts: ["rancher-full"] };
  return { own: { name, version: 1, settings: {}, follow: false, ...rules }, parents };
}

/** Folds a set's ancestors into it, each once and before the sets that build on it. */
export function resolveLayers(top: Layer): ResolvedSet {
  const extended = ancestry(top, (layer) => layer.extends);
  const all = contributionsTo(top);
  const product = productOf(top);
  return {
    ...top.own,
    ...(product.length > 0 && { product }),
    settings: Object.assign({}, ...all.map(({ own }) => own.settings)),
    include: extended.flatMap(({ own }) => own.include),
    dependents: extended.flatMap(({ own }) => own.dependents),
    exclude: extended.flatMap(({ own }) => own.exclude),
    references: all.flatMap(({ own }) => own.references),
    restore: combineRules(all.map(({ restore }) => restore)),
  };
}

/** A set and its ancestors, in the order of folding, each with those of its restore rules that apply. */
export function contributionsTo(top: Layer): { own: ResolvedSet; restore: Partial<RestoreRules> }[] {
  const withAllRules = ancestry(top, (layer) => [...layer.adopts, ...layer.extends]);
  return ancestry(top, (layer) => [...layer.borrows, ...layer.adopts, ...layer.extends]).map((layer) => ({
    own: layer.own,
    restore: withAllRules.includes(layer) ? layer.own.restore : safeguardsOf(layer.own.restore),
  }));
}

function productOf(layer: Layer): Selector[] {
  return layer.own.product ?? [...new Set(layer.extends.flatMap(productOf))];
}

/** The restore rules that protect objects without changing which ones arrive, or how they end up. */
function safeguardsOf(rules: RestoreRules): Partial<RestoreRules> {
  const { skip, keepExisting, patches, stages, tolerateDenials, ...safeguards } = rules;
  return safeguards;
}

export function ancestry(top: Layer, parentsOf: (layer: Layer) => Layer[]): Layer[] {
  const ordered = new Set<Layer>();
  const visit = (layer: Layer): void => {
    if (ordered.has(layer)) return;
    for (const parent of parentsOf(layer)) visit(parent);
    ordered.add(layer);
  };
  visit(top);
  return [...ordered];
}

/** A set that only selects, for reading a cluster with the collector. */
export function setOf(
  include: readonly Selector[],
  exclude: readonly Selector[] = [],
  name = "selection",
): ResolvedSet {
  const located = (selectors: readonly Selector[]) => selectors.map((selector) => ({ ...selector, origin: name }));
  const rules = { include: located(include), exclude: located(exclude), dependents: [], references: [] };
  return { name, version: 1, settings: {}, follow: false, ...rules, restore: combineRules([]) };
}
