import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const folder = mkdtempSync(join(tmpdir(), "kubestow-model-"));
const program = join(folder, "soak.cjs");

// Jest's VM is several times slower than plain Node, and the unit tests run without a build.
beforeAll(() =>
  build({
    entryPoints: [fileURLToPath(new URL("soak.ts", import.meta.url))],
    outfile: program,
    bundle: true,
    platform: "node",
    logLevel: "error",
    external: ["@aws-sdk/*", "@smithy/*"],
    define: { "import.meta.url": JSON.stringify(new URL("../../model/package.ts", import.meta.url)) },
  }),
);
afterAll(() => rmSync(folder, { recursive: true }));

function soak(...args: string[]) {
  return spawnSync(process.execPath, [program, ...args], { encoding: "utf8", maxBuffer: 2 ** 26 });
}

test("1,000 histories keep the six promises", () => {
  const { status, stdout, stderr } = soak("1000", "1");
  if (status !== 0) throw new Error(stdout + stderr);
  // Histories that all stopped early would keep every promise too.
  for (const command of ["restore", "restore --prune", "migrate", "undo"]) {
    for (const ending of ["complete", "incomplete", "error", "killed"])
      expect(stdout).toContain(` ${command}: ${ending}\n`);
  }
}, 600_000);

test("a seed gives the same history every time", () => {
  const tell = () => soak("20", "1", "--stories", "--no-shrink").stdout;
  const first = tell();
  expect(first).toContain("seed 20\n");
  expect(tell()).toBe(first);
}, 120_000);
