import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  apiProxy,
  CLI,
  kubestow,
  run,
  scratch,
  sharedClusters,
  UNREACHABLE,
  writeKubeconfig,
} from "../support/index.js";
import { backup, expectFailure, restore, secret, setFile, sharedKey } from "./bench.js";

const { source, target } = sharedClusters();
let set;
let archive;

beforeAll(async () => {
  const ns = await source.namespace("bad");
  await source.apply(
    ["a", "b"].map((name) => secret(ns, name, { data: { a: randomBytes(100_000).toString("base64") } })),
  );
  set = setFile({ include: [{ resources: ["secrets"], namespaces: [ns] }] });
  archive = (await backup(source, set)).report.archive;
});

// src/archive/damage.test.ts tries many more offsets.
test.each([
  ["cut in its header", (bytes) => bytes.subarray(0, 80)],
  ["one byte short", (bytes) => bytes.subarray(0, -1)],
  ["altered after its first object", (bytes) => bytes.fill(bytes[150_000] ^ 1, 150_000, 150_001)],
])("an archive that is %s is refused before any write", async (_, damage) => {
  const proxy = await apiProxy(target);
  const file = join(scratch({ damaged: damage(readFileSync(archive)) }), "damaged");
  expectFailure(await restore(proxy, file), 1, "invalid-archive", /damaged: .*cut short or altered/);
  expect(proxy.log.filter(({ method }) => method !== "GET")).toEqual([]);
});

test("a wrong key, and keygen over an existing one", async () => {
  const cwd = scratch();
  await kubestow(["keygen", "other"], { cwd });
  const key = readFileSync(join(cwd, "other"), "utf8");
  expectFailure(
    await kubestow(["keygen", "other", "-o", "json"], { cwd }),
    2,
    "already-exists",
    /other already exists/,
  );
  expect(readFileSync(join(cwd, "other"), "utf8")).toBe(key);
  const wrong = await kubestow(["restore", archive, "-i", "other", "-o", "json"], { cwd, cluster: target });
  expectFailure(wrong, 1, "wrong-key", /none of the given keys opens/);
});

test("a cluster that is unreachable, or that refuses the token", async () => {
  const using = (change) => ({ kubeconfig: writeKubeconfig({ bad: { ...source, ...change } }) });
  expectFailure(
    await backup(using({ server: `https://${UNREACHABLE}` }), set),
    1,
    "cluster-unreachable",
    /127.0.0.1:1: connection refused/,
  );
  expectFailure(await backup(using({ caFile: target.caFile }), set), 1, "cluster-unreachable", /certificate/);
  expectFailure(await backup(using({ token: "wrong" }), set), 1, "unauthorized", /does not accept the credentials/);
});

test("a disk that fills up halfway", async () => {
  const store = scratch();
  const args = [CLI, "backup", "--set", set, "-r", (await sharedKey()).recipient, "--store", store, "-o", "json"];
  const result = await run("bash", ["-c", 'ulimit -f 100; exec "$@"', "-", process.execPath, ...args], {
    cluster: source,
  });
  expectFailure(
    { ...result, store },
    1,
    "store-full",
    /cannot write to .*: the file would be larger than this system allows/,
  );
});

test("a set with a typo gives its file, its line and the likely key", async () => {
  const text =
    "apiVersion: kubestow/v1\nkind: ResourceSet\nmetadata: { name: a }\nspec:\n  include:\n    - namespace: [a]\n";
  const result = await backup(source, join(scratch({ "typo.yaml": text }), "typo.yaml"));
  expectFailure(result, 2, "invalid-set", /typo.yaml:6\b.*"namespace"/);
  expect(result.report.error.hint).toContain('"namespaces"');
});

test("a private key as a recipient is never shown", async () => {
  const key = readFileSync((await sharedKey()).file, "utf8")
    .trim()
    .split("\n")
    .at(-1);
  const cwd = scratch();
  const result = await kubestow(["backup", "--set", set, "-r", key, "-o", "json"], { cluster: source, cwd });
  expectFailure(result, 2, "invalid-key", /not an age recipient/);
  expect([result.stdout + result.stderr, readdirSync(cwd)]).toEqual([expect.not.stringContaining(key), []]);
});
