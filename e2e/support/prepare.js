// Makes a fresh clone runnable. It runs before anything is installed, so it imports only Node's own modules.
import { spawnSync } from "node:child_process";
import { ROOT } from "./paths.js";

const succeeds = (command, args, stdio) => spawnSync(command, args, { cwd: ROOT, stdio }).status === 0;

function must(command, ...args) {
  if (!succeeds(command, args, "inherit")) process.exit(1);
}

if (!succeeds("npm", ["ls", "--depth=0", "--include=dev"], "ignore")) {
  console.error("Installing the npm packages");
  const flags = ["--no-save", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  must("npm", "install", ...flags);
}
// Types are checked by `npm run typecheck`; a type error should not keep a test from running.
if (!process.argv.includes("--no-build")) {
  must("node_modules/.bin/tsc", "--noCheck");
  must("node", "esbuild.config.js");
}
