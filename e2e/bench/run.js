// npm run bench -- [part ...]: the installed CLI against the baselines. See docs/performance.md.
import { existsSync } from "node:fs";
import { cleanUp } from "../support/index.js";
import { install } from "./installed.js";
import { benchShape } from "./real.js";
import { SHAPES } from "./shapes.js";
import { benchLimit, benchPlan, benchStart } from "./synthetic.js";
import { printHead } from "./table.js";

const shapes = Object.entries(SHAPES).map(([name, shape]) => [name, (key) => benchShape({ name, ...shape }, key)]);
const PARTS = new Map([["start", benchStart], ...shapes, ["plan", benchPlan], ["limit", benchLimit]]);
const chosen = process.argv.length > 2 ? process.argv.slice(2) : [...PARTS.keys()];
try {
  if (!chosen.every((name) => PARTS.has(name))) throw new Error(`the parts are ${[...PARTS.keys()].join(", ")}`);
  if (!existsSync("/usr/bin/time"))
    throw new Error("the benchmark reads peak memory from GNU time; install the package `time`");
  const recipient = await install();
  // Node reads these at each start, which would flatter every ratio to a bare start.
  delete process.env.NODE_EXTRA_CA_CERTS;
  printHead();
  for (const name of chosen) await PARTS.get(name)(recipient);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
