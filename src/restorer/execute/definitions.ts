import { setTimeout as sleep } from "node:timers/promises";
import type { Address, Cluster } from "../../model/cluster.js";
import { conditionOf } from "../../model/object.js";
import { Failure, failureOf } from "../failure.js";

const TIMEOUT_MS = 60_000;

/** Waits until the server serves a CRD's kind. */
export async function awaitEstablished(cluster: Cluster, crd: Address, signal: AbortSignal | undefined): Promise<void> {
  const deadline = performance.now() + TIMEOUT_MS;
  for (let pause = 25; performance.now() < deadline; pause = Math.min(pause * 2, 1000)) {
    await sleep(pause, undefined, { signal });
    const stored = await cluster.get(crd).catch((error: unknown) => Promise.reject(failureOf(error)));
    if (conditionOf(stored?.view, "Established")?.status === "True") return;
    const names = conditionOf(stored?.view, "NamesAccepted");
    if (names?.status === "False") throw new Failure(`the target does not accept its names: ${names.message}`, false);
  }
  throw new Failure(`the target did not establish it within ${TIMEOUT_MS / 1000} seconds`, false);
}
