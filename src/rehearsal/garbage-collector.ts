import { randomUUID } from "node:crypto";
import type { Cluster } from "../model/cluster.js";
import { OWN_MANAGER } from "../model/field-ownership.js";
import { pollUntil } from "../model/poll.js";

const TIMEOUT_MS = 90_000;
const ROUNDS = 2;

/**
 * Waits until a garbage collector that has just started has been through the cluster. Its queue is first in, first out,
 * so once it has removed an orphan that came last, it has judged everything else. Returns whether it did.
 */
export async function awaitGarbageCollection(cluster: Cluster): Promise<boolean> {
  // The first orphan may be part of the collector's initial list, which comes in no particular order.
  for (let round = 0; round < ROUNDS; round++) {
    const name = `kubestow-orphan-${randomUUID()}`;
    const address = { resource: "clusterroles.rbac.authorization.k8s.io", version: "v1", name };
    const ownerReferences = [{ apiVersion: "v1", kind: "Namespace", name, uid: randomUUID() }];
    const orphan = {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRole",
      metadata: { name, ownerReferences },
    };
    await cluster.create(address, orphan, { manager: OWN_MANAGER });
    if (!(await pollUntil(cluster, TIMEOUT_MS, async () => !(await cluster.get(address))))) return false;
  }
  return true;
}
