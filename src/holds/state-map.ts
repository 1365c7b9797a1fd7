import type { Address, Cluster } from "../model/cluster.js";
import { OWN_MANAGER } from "../model/field-ownership.js";
import type { KubeObject } from "../model/object.js";

/** The `cluster` set excludes what has this label, so that no restore writes it. */
export const STATE_LABEL = "kubestow/state";
export const STATE_LABELS = { [STATE_LABEL]: "true" };

export interface Content {
  data?: unknown;
  binaryData?: unknown;
}

export function stateAddress(namespace: string, name: string): Address & { namespace: string } {
  return { resource: "configmaps", version: "v1", namespace, name };
}

/** Creates one of kubestow's own ConfigMaps, or replaces it if it is still as `seen`. */
export async function writeStateMap(
  cluster: Cluster,
  address: Address & { namespace: string },
  content: Content,
  seen?: KubeObject,
  labels: Record<string, string> = STATE_LABELS,
): Promise<KubeObject> {
  const { name, namespace } = address;
  const body = { apiVersion: "v1", kind: "ConfigMap", metadata: { name, namespace, labels }, ...content };
  const options = { manager: OWN_MANAGER };
  if (!seen) return (await cluster.create(address, body, options)).object;
  const { resourceVersion = "" } = seen.metadata;
  return (await cluster.replace(address, { ...body, metadata: { ...body.metadata, resourceVersion } }, options)).object;
}
