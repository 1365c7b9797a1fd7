// What makes the CLI quick or small, and would stop working without any other sign. esbuild.config.js checks the rest.
import { join } from "node:path";
import { CLI, mustRun, scratch } from "./support/index.js";

/** Loaded before the CLI. It stands in for the memory of a large run, and keeps the CLI until the last flag is set. */
const GROWING = `
const v8 = require("node:v8");
const sizes = [{ heapUsed: 16, arrayBuffers: 40 }, { heapUsed: 50, arrayBuffers: 0 }, { heapUsed: 90, arrayBuffers: 0 }];
const bytes = (key) => sizes[0][key] * 2 ** 20;
process.memoryUsage = () => ({ heapUsed: bytes("heapUsed"), arrayBuffers: bytes("arrayBuffers") });
const { setFlagsFromString } = v8;
const { reallyExit } = process;
v8.setFlagsFromString = (flag) => {
  setFlagsFromString(flag);
  console.log(flag);
  if (sizes.shift() && sizes.length === 0) reallyExit(0);
};
process.exit = () => {};
setTimeout(() => reallyExit(1), 30_000);
`;

test("the CLI sets each margin of the heap in its turn, and V8 knows the flags", async () => {
  const preload = join(scratch({ "growing.cjs": GROWING }), "growing.cjs");
  const { stdout, stderr } = await mustRun(process.execPath, ["--require", preload, CLI, "--version"]);
  expect(stdout.match(/(?<=^--heap-growing-percent=)\d+/gm)).toEqual(["200", "70", "15"]);
  // V8 only prints that a flag is unknown.
  expect(stderr).toBe("");
});

const COMPILING = `
const vm = require("node:vm");
vm.Script = class extends vm.Script {
  constructor(code, options) {
    super(code, options);
    console.error(JSON.stringify({ size: code.length, isRejected: this.cachedDataRejected }));
  }
};
`;

test("--help loads a small part of the CLI, and V8 takes the code that the build compiled", async () => {
  const preload = join(scratch({ "compiling.cjs": COMPILING }), "compiling.cjs");
  const { stderr } = await mustRun(process.execPath, ["--require", preload, CLI, "--help"]);
  const files = stderr.trim().split("\n").map(JSON.parse);
  expect(new Set(files.map(({ isRejected }) => isRejected))).toEqual(new Set([false]));
  expect(files.reduce((sum, { size }) => sum + size, 0)).toBeLessThan(500_000);
});
