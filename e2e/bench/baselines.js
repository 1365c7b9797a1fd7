// What the API server can do with no tool in the way, and what kubectl makes of it.
import { readFileSync, writeFileSync } from "node:fs";
import { Agent, request } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import pMap from "p-map";
import { scratch, tool } from "../support/index.js";
import { measure, timed } from "./measure.js";
import { collectionOf } from "./shapes.js";

const AT_A_TIME = 32;
const PAGE = 500;

async function withSender({ server, caFile, token }, use) {
  const agent = new Agent({ ca: readFileSync(caFile), keepAlive: true });
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const send = async (method, path, body) => {
    const response = await new Promise((resolve, reject) =>
      request(server, { method, path, agent, headers }, resolve).on("error", reject).end(body),
    );
    const bytes = await buffer(response);
    if (response.statusCode >= 300) throw new Error(`${method} ${path}: ${bytes}`);
    return bytes;
  };
  return timed(() => use(send)).finally(() => agent.destroy());
}

/** Paged lists, side by side; of each page only the continue token is read. */
export function bareLists(cluster, paths) {
  return withSender(cluster, (send) => {
    const list = async (path) => {
      for (let token = ""; token !== undefined; ) {
        const page = await send("GET", `${path}?limit=${PAGE}&continue=${encodeURIComponent(token)}`);
        token = /"continue":"([^"]+)"/.exec(`${page.subarray(0, 2000)}${page.subarray(-2000)}`)?.[1];
      }
    };
    return pMap(paths, list, { concurrency: 4 });
  });
}

/** One POST per object, with the bodies encoded beforehand. */
export function bareCreates(cluster, layers) {
  const requests = layers.map((layer) =>
    Array.from(layer, (object) => [collectionOf(object), Buffer.from(JSON.stringify(object))]),
  );
  return withSender(cluster, async (send) => {
    for (const layer of requests)
      await pMap(layer, async ([path, body]) => void (await send("POST", path, body)), { concurrency: AT_A_TIME });
  });
}

export async function kubectlBackup(cluster, recipient) {
  const script = '"$0" get secrets,configmaps -A -o json | gzip | "$1" -r "$2" > all.json.gz.age';
  return measure("bash", ["-o", "pipefail", "-c", script, await tool("kubectl"), await tool("age"), recipient], {
    cluster,
  });
}

export async function kubectlCreate(cluster, items) {
  const cwd = scratch();
  writeFileSync(join(cwd, "all.json"), JSON.stringify({ apiVersion: "v1", kind: "List", items }));
  return measure(await tool("kubectl"), ["create", "--validate=false", "-f", "all.json"], { cluster, cwd });
}
