import * as z from "zod";
import { packagePath } from "../model/package.js";
import { readBuiltin } from "./builtin-file.js";
import { builtinSetPath } from "./catalogue.js";
import { type RestoreRules, restoreRules } from "./restore-schema.js";
import { type Reference, reference, setFile } from "./schema.js";
import type { Selector } from "./selector-schema.js";

/** What holds in every cluster, whatever the set. */
export interface KubernetesRules {
  references: Reference[];
  /** Links to the installer's records; only an object that a rule selected has them. */
  provenance: Reference[];
  /** Guesses for kinds with no declared links. */
  usualShapes: Reference[];
  holds: RestoreRules["holds"];
  madeByCluster: Selector[];
}

const links = z.array(reference);
const linksFile = z.strictObject({
  references: links,
  provenance: links,
  usualShapes: links,
  holds: restoreRules.shape.holds,
});

export async function loadKubernetesRules(): Promise<KubernetesRules> {
  const cluster = await readBuiltin(builtinSetPath("cluster") ?? "", setFile);
  return {
    ...(await readBuiltin(packagePath("resourcesets/kubernetes.yaml"), linksFile)),
    madeByCluster: cluster.spec.exclude,
  };
}
