import { join } from "node:path";
import { findCached, install } from "../dist/sandbox/cache.js";
import { condaCreate, findConda } from "../dist/sandbox/conda.js";
import { mustRun, ROOT } from "./support/index.js";

async function node24() {
  if (process.version.startsWith("v24.")) return process.execPath;
  const { env } = process;
  const entry = { name: "tool-node-24", programs: ["node"] };
  const fill = async (prefix) => {
    const conda = await findConda(env);
    if (!conda) throw new Error("this test needs Node 24: run the tests on it, or install micromamba");
    await condaCreate({ conda, prefix, packages: ["nodejs=24"], env });
  };
  return join((await findCached(entry, env)) ?? (await install(entry, env, fill)), "node");
}

// The demo checks what arrived, and runs the CLI on the Node that runs it.
test("the demo's migration works on Node 24", async () => {
  const node = await node24();
  expect((await mustRun(node, ["--version"])).stdout).toMatch(/^v24\./);
  const { stdout, stderr } = await mustRun(node, [join(ROOT, "e2e/demo.js")]);
  expect(stdout).toMatch(/^ {2}ok /m);
  expect(stdout + stderr).not.toMatch(/\(node:\d+\)/);
});
