// @ts-check
// npm run soak: bundles the model test, which needs no build, and runs it with these arguments.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { ROOT } from "./support/paths.js";

const folder = mkdtempSync(join(tmpdir(), "kubestow-model-"));
const program = join(folder, "soak.cjs");
try {
  await build({
    entryPoints: [join(ROOT, "src/testing/model/soak.ts")],
    outfile: program,
    bundle: true,
    platform: "node",
    logLevel: "error",
    external: ["@aws-sdk/*", "@smithy/*"],
    alias: { "age-encryption": join(ROOT, "src/testing/model/no-cipher.ts") },
    define: { "import.meta.url": JSON.stringify(pathToFileURL(join(ROOT, "src/model/package.ts"))) },
  });
  process.exitCode = spawnSync(process.execPath, [program, ...process.argv.slice(2)], { stdio: "inherit" }).status ?? 1;
} finally {
  rmSync(folder, { recursive: true });
}
