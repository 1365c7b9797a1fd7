import { canonicalJson } from "../json/json.js";
import { groupBy } from "../model/collections.js";
import { builtinPath, builtinPaths } from "./builtin.js";
import type { ChartValues, OwnReference, Shape } from "./builtin-schemas.js";
import { loadSet } from "./load.js";
import { readAs } from "./preparsed.js";
import { combineRules } from "./restore-rules.js";
import type { RestoreRules } from "./restore-schema.js";
import type { Reference } from "./schema.js";
import type { Selector } from "./selector-schema.js";

/** What holds in every cluster, whatever the set. */
export interface KubernetesRules {
  references: OwnReference[];
  /** The references of all built-in sets, and of products that have no set. */
  products: Reference[];
  /** The defaults for those. */
  settings: Record<string, string>;
  /** Links to the installer's records; only an object that a rule selected has them. */
  provenance: Reference[];
  /** The keys from which the links of custom kinds are guessed. */
  usualShapes: Shape[];
  /** Where such keys name objects in the namespace of a Helm release. */
  chartValues: ChartValues[];
  /** Links to what the referrer's controller makes where it is missing. */
  makes: Reference[];
  /** Links to what the referrer exists for. */
  serves: OwnReference[];
  /** What stays shared under `--whole`, even while only one application uses it. */
  madeToShare: Selector[];
  /** What a target gets without a restore, though a restore may write it. */
  madeByTarget: Selector[];
  /** Words that stand where an image belongs, and that `--map-registry` leaves. */
  placeholderImages: string[];
  /** Globs over the API groups that keep no objects. */
  storesNothing: string[];
  /** Per API group that keeps its objects in those of other kinds: where. */
  storesIn: Record<string, { resources: string[]; namespace?: string | undefined }>;
  /** Whether a built-in set has this very reference. */
  isBuiltinReference: (reference: Reference) => boolean;
  /** The files in `resourcesets/always`, which every restore applies before the archive's own rules. */
  always: RestoreRules;
  madeByCluster: Selector[];
}

let loaded: Promise<KubernetesRules> | undefined;

/** The same value each time, so that each selector is compiled once. */
export function loadKubernetesRules(): Promise<KubernetesRules> {
  loaded ??= load();
  return loaded;
}

async function load(): Promise<KubernetesRules> {
  // This set has the references of all the built-in ones.
  const { set: cluster } = await loadSet("cluster");
  const links = await readAs("links", builtinPath("kubernetes.yaml"));
  return {
    always: combineRules(await Promise.all(builtinPaths("always/").map((path) => readAs("rules", path)))),
    ...links,
    products: [...cluster.references, ...links.products],
    settings: cluster.settings,
    makes: [...links.makes, ...cluster.references.filter(({ output }) => output)],
    isBuiltinReference: isAmong(cluster.references),
    madeByCluster: cluster.exclude,
  };
}

/** Whether a reference is one of these, key for key. */
export function isAmong(references: readonly Reference[]): (reference: Reference) => boolean {
  const byPath = groupBy(references, ({ path }) => path);
  return (one) =>
    byPath.get(one.path)?.some((other) => other === one || canonicalJson(other) === canonicalJson(one)) ?? false;
}
