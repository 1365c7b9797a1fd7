// A watcher's memory over a million changes, from a stand-in server.
import { setTimeout as sleep } from "node:timers/promises";
import { scratch } from "../support/index.js";
import { timed } from "./measure.js";
import { plain, setFile } from "./shapes.js";
import { standInServer } from "./stand-in.js";
import { printRow } from "./table.js";
import { sizesIn, startWatcher } from "./watcher.js";

const NAMESPACES = 200;
const MOST_PER_SECOND = 5000;

export async function benchMemory(recipient, scaled) {
  const [count, tenth] = [scaled(200_000), 10 * scaled(10_000)];
  const [server, store] = [await standInServer(count, NAMESPACES), scratch()];
  const set = setFile(plain(count, NAMESPACES).include);
  const flags = ["--set", set, "-r", recipient, "--store", store, "--keep-last", "1"];
  const watcher = await startWatcher(server, flags, () => sizesIn(store).keys());
  const atStart = watcher.megabytes();

  const peaks = [];
  const { seconds } = await timed(async () => {
    while (peaks.length < 10) {
      const began = performance.now();
      let peak = 0;
      for (let sent = 0; sent < tenth; sent += 10) {
        await server.changeTen();
        if (sent % 100 > 0) continue;
        peak = Math.max(peak, watcher.megabytes());
        await sleep(Math.max(0, began + (sent * 1000) / MOST_PER_SECOND - performance.now()));
      }
      peaks.push(Math.round(peak));
    }
  });
  // The last changes may still be in the socket, or wait for a base.
  await untilIdle(watcher);
  const atEnd = watcher.megabytes();
  const { megabytes, report } = await watcher.stop();
  const { objects, changes, bases } = report.counts;
  if (objects !== count + Math.min(count, NAMESPACES)) throw new Error(`the watcher ended with ${objects} objects`);
  printRow(
    "watch-memory",
    `${10 * tenth} changes to ${count}, from a stand-in`,
    { seconds, megabytes },
    10 * tenth,
    `${Math.round(atStart)} MB after the base`,
    `most in each tenth: ${peaks.join(" ")}`,
    `${Math.round(atEnd)} MB at the end`,
    `${changes} changes logged, ${bases} bases, gaps: ${report.gaps.map(({ reason }) => reason).join(" ") || "none"}`,
  );
}

async function untilIdle(watcher) {
  for (let before = -1; watcher.cpuSeconds() - before > 0.2; await sleep(3000)) before = watcher.cpuSeconds();
}
