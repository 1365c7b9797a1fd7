import { packagePath } from "../model/package.js";
import { builtinSetPath } from "./catalogue.js";
import { readAs } from "./preparsed.js";
import type { RestoreRules } from "./restore-schema.js";
import type { Reference } from "./schema.js";
import type { Selector } from "./selector-schema.js";

/** What holds in every cluster, whatever the set. */
export interface KubernetesRules {
  references: Reference[];
  /** Links to the installer's records; only an object that a rule selected has them. */
  provenance: Reference[];
  /** Guesses for kinds with no declared links. */
  usualShapes: Reference[];
  holds: RestoreRules["holds"];
  neverPrune: Selector[];
  madeByCluster: Selector[];
}

let loaded: Promise<KubernetesRules> | undefined;

/** The same value each time, so that each selector is compiled once. */
export function loadKubernetesRules(): Promise<KubernetesRules> {
  loaded ??= load();
  return loaded;
}

async function load(): Promise<KubernetesRules> {
  const cluster = await readAs("layer", builtinSetPath("cluster") ?? "");
  return {
    ...(await readAs("links", packagePath("resourcesets/kubernetes.yaml"))),
    madeByCluster: cluster.own.exclude,
  };
}
