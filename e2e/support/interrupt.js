// @ts-check

/**
 * @import { Run } from "./results.js"
 * @import { Running } from "./workspace.js"
 * @typedef {{ method: string, path: string, body: string, isWrite: boolean }} Request
 * @typedef {{ hook?: (request: Request, forward: () => Promise<unknown>) => unknown, log: Request[] }} ApiProxy
 * @typedef {{ find(path: string): Promise<any>, request(method: string, path: string): Promise<unknown> }} Client
 */

/** Accepts a write whose `METHOD path` matches, and whose body does. @param {RegExp} line */
export function write(line, body = /(?:)/) {
  /** @param {Request} request */
  const test = (request) =>
    request.isWrite && line.test(`${request.method} ${request.path}`) && body.test(request.body);
  return Object.assign(test, { toString: () => `${line} ${body}` });
}

/** Each write that a proxy saw, as `METHOD path`. @param {ApiProxy} proxy */
export const writesOf = ({ log }) =>
  log.filter(({ isWrite }) => isWrite).map(({ method, path }) => `${method} ${path}`);

/**
 * Signals a run that has just been started, at the first request through `proxy` that `at` accepts. The server carries
 * that request out, unless `before` is set, but its answer is lost.
 * @param {Running} running
 * @param {ApiProxy} proxy
 * @param {(request: Request) => unknown} at
 * @param {{ signal?: NodeJS.Signals, before?: boolean }} options
 * @returns {Promise<Run>}
 */
export async function interrupt(running, proxy, at, { signal = "SIGKILL", before = false } = {}) {
  let isReached = false;
  proxy.hook = async (request, forward) => {
    // What a dying process has yet to send must not land during the next run.
    if (isReached) return signal === "SIGKILL" ? "reset" : undefined;
    if (!at(request)) return undefined;
    isReached = true;
    if (!before) await forward();
    running.kill(signal);
    // A run that retries does so on a later turn of its event loop, by when it has heard the signal.
    return "reset";
  };
  const run = await running;
  proxy.hook = undefined;
  if (!isReached) throw new Error(`the run never reached ${at}\n${run.stderr}${run.stdout}`);
  return run;
}

/** @param {string} namespace */
export const leasePath = (namespace) => `/apis/coordination.k8s.io/v1/namespaces/${namespace}/leases/kubestow`;
/** @param {string} namespace */
export const recordPath = (namespace) => `/api/v1/namespaces/${namespace}/configmaps/kubestow-holds`;

/** The holds on record. @type {(cluster: Client, namespace: string) => Promise<object[] | undefined>} */
export async function recordOf(cluster, namespace) {
  const record = await cluster.find(recordPath(namespace));
  return record && JSON.parse(record.data["holds.json"]).holds;
}

/** Saves a rerun the wait for a dead holder's lock. @type {(namespace: string, ...clusters: Client[]) => Promise<unknown>} */
export const dropLocks = (namespace, ...clusters) =>
  Promise.all(clusters.map((cluster) => cluster.request("DELETE", leasePath(namespace))));
