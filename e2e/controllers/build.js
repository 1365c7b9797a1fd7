// @ts-check
// Builds the programs of the `tool` lines in go.mod, and ours in cmd/, into bin/. Go's cache spares what has not changed.
import { spawnSync } from "node:child_process";
import { MODULE, unpackExternalSecrets } from "./external-secrets/unpack.js";
import { GO_MODULE } from "./support/programs.js";

// Without optimisation and debugging data they compile much faster, and none of them is short of time when it runs.
const quick = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w", "-buildvcs=false"];

/** @param {string[]} args */
function go(...args) {
  const env = { ...process.env, CGO_ENABLED: "0" };
  const { status, error } = spawnSync("go", args, { cwd: GO_MODULE, env, stdio: "inherit" });
  if (error) console.error(`these tests need Go 1.26.5 or newer on PATH: ${error.message}`);
  if (status !== 0) process.exit(1);
}

go("mod", "download", MODULE);
unpackExternalSecrets();
go("build", ...quick, "-o", "bin/", "tool", "./...");
// With the same flags, it compiles nothing again.
if (process.argv.includes("--vet")) go("vet", ...quick, "./...");
