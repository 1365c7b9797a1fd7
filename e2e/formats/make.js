// Writes the sample archive of the current format version, which every later release must restore:
//
//   npm run build && node e2e/formats/make.js
//
// Its keys protect nothing, and are committed beside it.
import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { FORMAT_VERSION } from "../../dist/archive/version.js";
import { CLI, cleanUp, freshCluster, mustRun, ROOT, scratch } from "../support/index.js";
import { loadSample, sampleSet } from "../support/sample.js";

const folder = join(ROOT, "e2e/formats", `v${FORMAT_VERSION}`);
if (existsSync(folder)) {
  console.error(`${folder} exists, and the sample of a released format never changes`);
  process.exit(2);
}

try {
  const name = `format-${FORMAT_VERSION}`;
  const cluster = await freshCluster();
  const content = await loadSample(cluster, name);
  const cwd = scratch({ "set.json": sampleSet(name), "content.json": `${JSON.stringify(content, null, 2)}\n` });
  const cli = async (...args) =>
    (await mustRun(process.execPath, [CLI, ...args, "-o", "json"], { cluster, cwd })).report;

  const { recipient } = await cli("keygen", "test-identity.txt");
  await cli("keygen", "--signing", "test-signing.pem");
  // Only an archive with such a filter needs the newest format.
  const flags = ["--exclude-name", "absent-*", "-r", recipient, "--sign-key", "test-signing.pem"];
  const { archive } = await cli("backup", "--set", "set.json", ...flags);
  rmSync(join(cwd, "set.json"));
  cpSync(cwd, folder, { recursive: true });
  await mustRun("npx", ["biome", "format", "--write", join(folder, "content.json")], { cwd: ROOT });
  console.log(`wrote ${join(folder, archive)}`);
} finally {
  await cleanUp();
}
