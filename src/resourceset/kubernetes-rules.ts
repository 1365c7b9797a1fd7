import * as z from "zod";
import { packagePath } from "../model/package.js";
import { readTextFile } from "../model/text-file.js";
import { builtinSetPath } from "./catalogue.js";
import { parsedOnce } from "./preparsed.js";
import { type RestoreRules, restoreRules } from "./restore-schema.js";
import { type Reference, reference, setFile } from "./schema.js";
import type { Selector } from "./selector-schema.js";
import { YamlFile } from "./yaml-file.js";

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

export async function readBuiltin<T extends z.ZodType>(path: string, schema: T): Promise<z.infer<T>> {
  const text = await readTextFile(path, "the built-in file");
  return parsedOnce(path, text, "file", () => new YamlFile(path, text, "invalid-set").parse(schema));
}
