import { cleanUp } from "./cleanup.js";
import { freshPair } from "./cluster.js";

export default async function start() {
  // jest-stop.js may get its own copy of the modules, but it shares the globals.
  globalThis.stopSharedClusters = cleanUp;
  // The control planes then use twice the memory, and a seventh less time.
  process.env.GOGC ??= "300";
  // Workers inherit the environment; JSON keeps the addresses and drops the functions.
  process.env.KUBESTOW_TEST_CLUSTERS = JSON.stringify(await freshPair());
}
