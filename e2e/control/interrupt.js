import { apiProxy, spawnKubestow } from "../support/index.js";

export const leasePath = (namespace) => `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/kubestow`;
export const recordPath = (namespace) => `/api/v1/namespaces/${namespace}/configmaps/kubestow-holds`;

export async function recordOf(cluster, namespace) {
  const record = await cluster.find(recordPath(namespace));
  return record && JSON.parse(record.data["holds.json"]).holds;
}

/** Proxies before both clusters, which can stop a run at a chosen request. */
export async function tripwire(source, target) {
  const proxies = { source: await apiProxy(source), target: await apiProxy(target) };

  /** Signals the run once the server has carried out the first request that `at` accepts, before it hears of that. */
  async function runUntil(args, cwd, { side, at, signal = "SIGKILL" }) {
    const run = spawnKubestow(args, { cwd });
    let isTripped = false;
    proxies[side].hook = async (request, forward) => {
      if (isTripped || !at(request)) return;
      isTripped = true;
      await forward();
      run.kill(signal);
      await (signal === "SIGKILL" ? run.done : new Promise((resolve) => setTimeout(resolve, 300)));
    };
    const result = await run.done;
    proxies[side].hook = undefined;
    if (!isTripped) throw new Error(`the run never reached ${at}\n${result.stderr}${result.stdout}`);
    return result;
  }

  return { ...proxies, runUntil };
}

/** Saves a rerun the wait for a dead holder's lock. */
export function dropLocks(namespace, ...clusters) {
  return Promise.all(clusters.map((cluster) => cluster.request("DELETE", leasePath(namespace))));
}

/** Accepts a write whose `METHOD path` matches, and whose body does. */
export function write(line, body = /(?:)/) {
  const test = (request) =>
    request.isWrite && line.test(`${request.method} ${request.path}`) && body.test(request.body);
  return Object.assign(test, { toString: () => `${line} ${body}` });
}
