// What the backup scenarios share. Archives are opened with the real `age` and `tar`, never with the product.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { kubestow, mustRun, scratch, tool } from "../support/index.js";

export const make = (apiVersion, kind, namespace, name, { labels, annotations, finalizers, ...rest } = {}) => ({
  apiVersion,
  kind,
  metadata: { namespace, name, labels, annotations, finalizers },
  ...rest,
});
export const secret = (...args) => make("v1", "Secret", ...args);
export const configMap = (...args) => make("v1", "ConfigMap", ...args);

/** Each warning as `code id`, sorted. */
export const warningsOf = ({ report }) => report.warnings.map(({ code, id }) => (id ? `${code} ${id}` : code)).sort();

let key;
export function sharedKey() {
  key ??= (async () => {
    const file = join(scratch(), "key.txt");
    const keygen = await tool("age-keygen");
    await mustRun(keygen, ["-o", file]);
    return { file, recipient: (await mustRun(keygen, ["-y", file])).stdout.trim() };
  })();
  return key;
}

/** A set's file. `spec` is that of a native set. */
export function setFile(spec) {
  const set = { apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name: "test" }, spec };
  return join(scratch({ "set.json": JSON.stringify(set) }), "set.json");
}

/** Backs up a set (a name, a path or a spec) into a new folder, and adds what the archive holds to the result. */
export async function backup(cluster, set, args = [], env = {}) {
  const { file, recipient } = await sharedKey();
  const store = scratch();
  const flags = ["--set", typeof set === "string" ? set : setFile(set), "-r", recipient, "--store", store, ...args];
  const result = await kubestow(["backup", ...flags, "-o", "json"], { cluster, env });
  return { ...result, store, ...(result.report?.archive && (await unpack(result.report.archive, file))) };
}

export async function restore(cluster, archive, args = []) {
  return kubestow(["restore", archive, "-i", (await sharedKey()).file, "--yes", "-o", "json", ...args], { cluster });
}

/** `texts` has each object's JSON by ID, and `ids` lists an object as often as it is there. */
export async function unpack(archive, keyFile) {
  const cwd = scratch();
  const script = 'set -o pipefail; "$0" -d -i "$1" "$2" | tar xzv';
  const { stdout } = await mustRun("bash", ["-c", script, await tool("age"), keyFile, archive], { cwd });
  const members = stdout.trim().split("\n");
  const entries = members.flatMap((member) => {
    if (!member.startsWith("objects/")) return [];
    const text = readFileSync(join(cwd, member), "utf8");
    const { namespace, name } = JSON.parse(text).metadata;
    return [[[member.split("/")[1], namespace, name].filter(Boolean).join("/"), text]];
  });
  const [manifest, summary] = ["manifest", "summary"].map((name) =>
    JSON.parse(readFileSync(join(cwd, `${name}.json`))),
  );
  return { members, manifest, summary, ids: entries.map(([id]) => id).sort(), texts: Object.fromEntries(entries) };
}

/** What is expected of any run that fails: its exit code, one message, a JSON report and no stack trace. */
export function expectFailure({ code, report, stderr, store }, exit, error, message) {
  expect({ code, report }).toMatchObject({
    code: exit,
    report: {
      result: "failed",
      warnings: expect.any(Array),
      error: { code: error, message: expect.stringMatching(message) },
    },
  });
  expect(stderr.match(/^error\b/gim)).toHaveLength(1);
  expect(stderr).not.toMatch(/^\s+at /m);
  if (store) expect(readdirSync(store)).toEqual([]);
}
