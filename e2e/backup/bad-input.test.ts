import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  apiProxy,
  CLI,
  expectFailure,
  kubestow,
  run,
  scratch,
  secret,
  sharedClusters,
  UNREACHABLE,
  unpackedBackup,
  workspace,
  writeKubeconfig,
} from "../support/index.js";

const { source, target } = sharedClusters();
const work = await workspace();
let set;
let archive;

beforeAll(async () => {
  const ns = await source.namespace("bad");
  await source.apply(
    ["a", "b"].map((name) => secret(ns, name, { data: { a: randomBytes(100_000).toString("base64") } })),
  );
  set = work.set({ include: [{ resources: ["secrets"], namespaces: [ns] }] });
  archive = (await unpackedBackup(source, set)).report.archive;
});

// src/archive/damage.test.ts tries many more offsets.
test.each([
  ["cut in its header", (bytes) => bytes.subarray(0, 80)],
  ["one byte short", (bytes) => bytes.subarray(0, -1)],
  ["altered after its first object", (bytes) => bytes.fill(bytes[150_000] ^ 1, 150_000, 150_001)],
])("an archive that is %s is refused before any write", async (_, damage) => {
  const proxy = await apiProxy(target);
  const file = join(scratch({ damaged: damage(readFileSync(archive)) }), "damaged");
  expectFailure(await work.restore(proxy, file, "--yes"), 1, "invalid-archive", file);
  expect(proxy.log.filter(({ method }) => method !== "GET")).toEqual([]);
});

test("a wrong key, and keygen over an existing one", async () => {
  const cwd = scratch();
  await kubestow(["keygen", "other"], { cwd });
  const key = readFileSync(join(cwd, "other"), "utf8");
  expectFailure(await kubestow(["keygen", "other", "-o", "json"], { cwd }), 2, "already-exists", "other");
  expect(readFileSync(join(cwd, "other"), "utf8")).toBe(key);
  const wrong = await kubestow(["restore", archive, "-i", "other", "-o", "json"], { cwd, cluster: target });
  expectFailure(wrong, 1, "wrong-key");
});

test("a cluster that is unreachable, or that refuses the token", async () => {
  const using = (change) => ({ kubeconfig: writeKubeconfig({ bad: { ...source, ...change } }) });
  expectFailure(
    await unpackedBackup(using({ server: `https://${UNREACHABLE}` }), set),
    1,
    "cluster-unreachable",
    UNREACHABLE,
  );
  expectFailure(await unpackedBackup(using({ caFile: target.caFile }), set), 1, "cluster-unreachable", "certificate");
  expectFailure(await unpackedBackup(using({ token: "wrong" }), set), 1, "unauthorized", source.server);
});

test("a disk that fills up halfway", async () => {
  const store = scratch();
  const args = [CLI, "backup", "--set", set, "-r", work.recipient, "--store", store, "-o", "json"];
  const result = await run("bash", ["-c", 'ulimit -f 100; exec "$@"', "-", process.execPath, ...args], {
    cluster: source,
  });
  expectFailure({ ...result, store }, 1, "store-full", store);
});

test("a set with a typo gives its file, its line and the likely key", async () => {
  const text =
    "apiVersion: kubestow/v1\nkind: ResourceSet\nmetadata: { name: a }\nspec:\n  include:\n    - namespace: [a]\n";
  const result = await unpackedBackup(source, join(scratch({ "typo.yaml": text }), "typo.yaml"));
  expectFailure(result, 2, "invalid-set", "typo.yaml:6:", '"namespace"');
  expect(result.report.error.hint).toContain('"namespaces"');
});

test("a private key as a recipient is never shown", async () => {
  const key = readFileSync(work.identity, "utf8").trim().split("\n").at(-1);
  const cwd = scratch();
  const result = await kubestow(["backup", "--set", set, "-r", key, "-o", "json"], { cluster: source, cwd });
  expectFailure(result, 2, "invalid-key");
  expect([result.stdout + result.stderr, readdirSync(cwd)]).toEqual([expect.not.stringContaining(key), []]);
});
