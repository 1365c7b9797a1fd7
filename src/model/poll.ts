import type { Cluster } from "./cluster.js";

const FIRST_PAUSE_MS = 25;
const MAX_PAUSE_MS = 1000;

/** Asks again, less and less often, until the answer is yes or the time is up. Returns the last answer. */
export async function pollUntil(cluster: Cluster, timeoutMs: number, isDone: () => Promise<boolean>): Promise<boolean> {
  const deadline = cluster.now() + timeoutMs;
  for (let pause = FIRST_PAUSE_MS; !(await isDone()); pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
    const left = deadline - cluster.now();
    if (left <= 0) return false;
    await cluster.pause(Math.min(pause, left));
  }
  return true;
}
