import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { CLI, mustRun, ROOT, scratch } from "../support/index.js";

/** Builds a commit of this repository in a temporary folder if need be, and returns the path of its CLI. */
export async function buildCommit(commit) {
  if (await isCheckedOut(commit)) return CLI;
  const [cwd, tar] = [scratch(), join(scratch(), "commit.tar")];
  await mustRun("git", ["archive", "--output", tar, commit], { cwd: ROOT });
  await mustRun("tar", ["-xf", tar], { cwd });
  // With the caller's own environment, which may name a proxy for the registry.
  const npm = (...args) => mustRun("npm", args, { cwd, env: process.env });
  if (canSharePackages(cwd)) symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  else await npm("ci", "--include=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund");
  await npm("run", "build");
  return join(cwd, readJson(cwd, "package.json").bin.kubestow);
}

/** Then the test command has just built it. */
async function isCheckedOut(commit) {
  const git = async (...args) => (await mustRun("git", args, { cwd: ROOT })).stdout;
  return (await git("diff", "--name-only", commit)) + (await git("status", "--porcelain")) === "";
}

/** Whether this checkout has each package that the other one locks, at the same version and place. */
function canSharePackages(other) {
  const [ours, theirs] = [ROOT, other].map((folder) => readJson(folder, "package-lock.json").packages);
  return Object.entries(theirs).every(([path, { version }]) => path === "" || ours[path]?.version === version);
}

const readJson = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
