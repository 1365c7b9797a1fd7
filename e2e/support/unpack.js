// @ts-check
// Opens archives with the real `age` and `tar`, never with the product.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { mustRun } from "./run.js";
import { scratch } from "./scratch.js";
import { tool } from "./tools.js";
import { workspace } from "./workspace.js";

/** @import { Env, Reachable, ResourceSet } from "./workspace.js" */

/**
 * `texts` has each object's JSON by ID, and `ids` lists an object as often as it is there.
 * @param {string} archive
 * @param {string} identity
 */
export async function unpack(archive, identity) {
  const cwd = scratch();
  const script = 'set -o pipefail; "$0" -d -i "$1" "$2" | tar xzv';
  const { stdout } = await mustRun("bash", ["-c", script, await tool("age"), identity, archive], { cwd });
  /** @type {string[]} */
  const members = stdout.trim().split("\n");
  const entries = members.flatMap((member) => {
    if (!member.startsWith("objects/")) return [];
    const text = readFileSync(join(cwd, member), "utf8");
    const { namespace, name } = JSON.parse(text).metadata;
    return [[[member.split("/")[1], namespace, name].filter(Boolean).join("/"), text]];
  });
  const [manifest, summary] = ["manifest", "summary"].map((name) =>
    JSON.parse(readFileSync(join(cwd, `${name}.json`), "utf8")),
  );
  return { members, manifest, summary, ids: entries.map(([id]) => id).sort(), texts: Object.fromEntries(entries) };
}

/**
 * Backs up into a new `store`, and adds what the archive holds to the result.
 * @param {Reachable | undefined} cluster
 * @param {ResourceSet} set
 * @param {string[]} flags
 * @param {Env} [env]
 */
export async function unpackedBackup(cluster, set, flags = [], env = undefined) {
  const [work, store] = [await workspace({ env }), scratch()];
  const run = await work.backup(cluster, set, "--store", store, ...flags);
  return { ...run, store, ...(run.report?.archive && (await unpack(run.report.archive, work.identity))) };
}
