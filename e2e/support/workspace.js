// @ts-check
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expectExit } from "./results.js";
import { kubestow, spawnKubestow } from "./run.js";
import { scratch, unique } from "./scratch.js";

/**
 * @import { Run } from "./results.js"
 * @typedef {Promise<Run> & { output: { stdout: string, stderr: string }, kill(signal: NodeJS.Signals): void }} Running
 * @typedef {{ kubeconfig: string, stateNamespace?: string }} Reachable A cluster, an account in one, or a proxy.
 * @typedef {string | object} ResourceSet A built-in set's name, a file, or a spec.
 * @typedef {Record<string, string | undefined>} Env
 */

/** @type {Promise<{ key: string, recipient: string }> | undefined} */
let sharedKey;

async function makeKey() {
  const cwd = scratch();
  const { stdout } = await kubestow(["keygen", "key.txt"], { cwd });
  return { key: readFileSync(join(cwd, "key.txt"), "utf8"), recipient: stdout.trim() };
}

/**
 * A new folder with `key.txt`, and the commands that an operator would run there. Those of one test file share the key.
 * They share its lock too, unless `ownLockIn` lists clusters in which to make a state namespace.
 * @param {{ ownLockIn?: { create(path: string, body: object): Promise<unknown> }[], env?: Env }} options
 */
export async function workspace({ ownLockIn = [], env } = {}) {
  sharedKey ??= makeKey();
  const { key, recipient } = await sharedKey;
  const cwd = scratch({ "key.txt": key });
  const stateNamespace = ownLockIn.length > 0 ? unique("state") : undefined;
  await Promise.all(
    ownLockIn.map(({ create }) => create("/api/v1/namespaces", { metadata: { name: stateNamespace } })),
  );

  /** Returns the new file's path. @param {string | object} content */
  function file(content) {
    const path = join(cwd, `${unique("file")}.yaml`);
    writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
    return path;
  }

  /** @param {ResourceSet} spec */
  const set = (spec) =>
    typeof spec === "string"
      ? spec
      : file({ apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name: "shop" }, spec });

  /** @type {(cluster: Reachable | undefined, ...args: string[]) => Running} */
  function run(cluster, ...args) {
    const usesState = stateNamespace && ["backup", "restore", "migrate", "release", "drop"].includes(args[0] ?? "");
    const all = usesState ? [...args, "--state-namespace", stateNamespace] : args;
    const { done, output, kill } = spawnKubestow(all, { cluster, cwd, env });
    return Object.assign(done, { output, kill });
  }

  /** @type {(cluster: Reachable | undefined, set: ResourceSet, ...flags: string[]) => Running} */
  const backup = (cluster, spec, ...flags) =>
    run(cluster, "backup", "--set", set(spec), "-r", recipient, "-o", "json", ...flags);

  return {
    cwd,
    identity: join(cwd, "key.txt"),
    recipient,
    stateNamespace,
    file,
    set,
    /** @param {object} spec */
    rules: (spec) => file({ apiVersion: "kubestow/v1", kind: "RestoreRules", spec }),
    run,
    backup,
    /** A backup that must be complete. Returns its path, from `cwd`. @param {Parameters<typeof backup>} args */
    archive: async (...args) => expectExit(await backup(...args), 0).report.archive,
    /** @type {(cluster: Reachable, archive: string, ...flags: string[]) => Running} */
    restore: (cluster, archive, ...flags) => run(cluster, "restore", archive, "-i", "key.txt", "-o", "json", ...flags),
    /** @type {(source: Reachable, target: Reachable, set: ResourceSet, ...flags: string[]) => Running} */
    migrate(source, target, spec, ...flags) {
      const clusters = ["--kubeconfig", source.kubeconfig, "--to-kubeconfig", target.kubeconfig];
      return run(source, "migrate", "--set", set(spec), "-i", "key.txt", ...clusters, "-o", "json", ...flags);
    },
    /** @type {(cluster: Reachable, ...flags: string[]) => Running} */
    release: (cluster, ...flags) => run(cluster, "release", "-o", "json", ...flags),
  };
}
