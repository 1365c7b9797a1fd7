// @ts-check
// A stand-in for the kubelet, which runs a pod as a process. So a real controller stops when its Deployment is scaled
// to 0, starts when a restore creates it, and is Ready when it says so.
import { cpSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { supervise } from "../../../dist/sandbox/supervise.js";
import { watch } from "../../control/watch.js";
import { onCleanUp, scratch, UNREACHABLE, unique } from "../../support/index.js";
import { programPath } from "./programs.js";

/**
 * @typedef {object} Command
 * @property {string} program Its name in bin/.
 * @property {string[]} [args]
 * @property {Record<string, string>} [env]
 * @property {string} [readyAt] A loopback URL that answers 200 once it is ready. Without one, it is ready at once.
 * @typedef {(pod: any, folder: string) => Command | Promise<Command>} Image
 * @typedef {import("../../../dist/sandbox/supervise.js").Supervised} Process
 */

/** A pod that no node runs would be gone at once, and its process only later. */
const FINALIZER = "kubelet.example.test/running";

/** Go never sends loopback traffic to a proxy, so this turns away all the rest. */
const LOOPBACK_ONLY = {
  HTTP_PROXY: `http://${UNREACHABLE}`,
  HTTPS_PROXY: `http://${UNREACHABLE}`,
  AWS_EC2_METADATA_DISABLED: "true",
  GCE_METADATA_HOST: UNREACHABLE,
};

/**
 * Runs each pod of `cluster` whose first container's image, without its tag, is a key of `images`. Other pods stay
 * Pending. A process that ends is started again. `KUBESTOW_TEST_REPORTS` names a folder for the logs.
 * @type {(cluster: any, images: Record<string, Image>) => Promise<void>}
 */
export async function startKubelet(cluster, images) {
  const home = scratch();
  /** @type {Map<string, { stopping: AbortController, ended: Promise<void> }>} */
  const pods = new Map();
  const watcher = await watch(cluster, ["/api/v1/pods"], (/** @type {any} */ pod) => {
    const { uid, name, deletionTimestamp } = pod.metadata;
    const image = images[pod.spec.containers[0].image.replace(/:[^/]*$/, "")];
    if (deletionTimestamp) pods.get(uid)?.stopping.abort();
    if (!image || deletionTimestamp || pods.has(uid)) return undefined;
    const stopping = new AbortController();
    const ended = runPod(cluster, pod, image, join(home, unique(name)), stopping.signal);
    pods.set(uid, { stopping, ended });
    return ended;
  });
  onCleanUp(async () => {
    watcher.stop();
    for (const { stopping } of pods.values()) stopping.abort();
    await Promise.all([...pods.values()].map(({ ended }) => ended));
    const reports = process.env.KUBESTOW_TEST_REPORTS;
    if (reports) cpSync(home, join(reports, new URL(cluster.server).port), { recursive: true });
  });
}

/** @type {(cluster: any, pod: any, image: Image, folder: string, signal: AbortSignal) => Promise<void>} */
async function runPod(cluster, pod, image, folder, signal) {
  const path = await cluster.pathOf(pod);
  /** @param {"True" | "False"} status */
  const setReady = (status) =>
    cluster.patch(`${path}/status`, { status: { phase: "Running", conditions: [{ type: "Ready", status }] } });
  // This fails for a pod that has been deleted meanwhile.
  const claim = cluster.patch(path, { metadata: { uid: pod.metadata.uid, finalizers: [FINALIZER] } });
  if (!(await claim.catch(() => false))) return;
  for (let start = 1; !signal.aborted; start++) {
    mkdirSync(folder, { recursive: true });
    const { program, args = [], env, readyAt } = await image(pod, folder);
    const variables = { ...LOOPBACK_ONLY, KUBECONFIG: cluster.kubeconfig, HOME: folder, TMPDIR: folder, ...env };
    const settings = Object.entries({ GOMAXPROCS: "1", ...variables }).map(([name, value]) => `${name}=${value}`);
    const running = supervise(`start-${start}`, "env", [...settings, programPath(program), ...args], folder);
    const lives = () => running.running() && !signal.aborted;
    while (lives() && !(await answers(readyAt))) await sleep(100);
    if (lives()) await setReady("True");
    while (lives()) await sleep(50);
    await running.stop();
    if (signal.aborted) break;
    await setReady("False");
    await sleep(1000);
  }
  await cluster.patch(path, { metadata: { finalizers: null } });
}

/** @param {string | undefined} url */
async function answers(url) {
  return !url || (await fetch(url).catch(() => undefined))?.ok;
}
