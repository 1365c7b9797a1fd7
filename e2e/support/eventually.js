import { setTimeout as sleep } from "node:timers/promises";

/** Repeats `check` until it neither throws nor returns `false`, and returns its value. */
export async function eventually(check, { timeout = 60_000, interval = 100 } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    try {
      const value = await check();
      if (value === false) throw new Error(`still false after ${timeout} ms: ${check}`);
      return value;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(interval);
  }
}
