// @ts-check
// Flux's objects. Their intervals are long: a test asks for each reconciliation, and so knows when it is over.
import { eventually, make, unique } from "../../support/index.js";

/** @typedef {(namespace: string, name: string, spec: object) => any} Builder */

/** @type {(apiVersion: string, kind: string, defaults?: object) => Builder} */
const builder = (apiVersion, kind, defaults) => (namespace, name, spec) =>
  make(apiVersion, kind, namespace, name, { spec: { interval: "1h", ...defaults, ...spec } });

const SOURCES = "source.toolkit.fluxcd.io/v1";
export const gitSource = builder(SOURCES, "GitRepository", { ref: { branch: "main" } });
export const helmSource = builder(SOURCES, "HelmRepository");
export const helmChart = builder(SOURCES, "HelmChart");
export const helmRelease = builder("helm.toolkit.fluxcd.io/v2", "HelmRelease");
export const kustomization = builder("kustomize.toolkit.fluxcd.io/v1", "Kustomization", {
  prune: true,
  retryInterval: "1s",
  sourceRef: { kind: "GitRepository", name: "git" },
});

/** The API paths of the Kustomizations and HelmReleases, in a namespace. @param {string} namespace */
export const applierPaths = (namespace) => [
  `/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/${namespace}/kustomizations`,
  `/apis/helm.toolkit.fluxcd.io/v2/namespaces/${namespace}/helmreleases`,
];

/** @type {(object: any, type: string) => any} */
export const conditionOf = (object, type) =>
  object.status?.conditions?.find((/** @type {any} */ one) => one.type === type);

/** Waits until a live object passes `test`, and returns it. @type {(cluster: any, object: any, test: (live: any) => unknown) => Promise<any>} */
export function until(cluster, object, test) {
  const check = async () => {
    const live = await cluster.read(object);
    if (live && test(live)) return live;
    throw new Error(`${object.kind} ${object.metadata.name} fails ${test}: ${JSON.stringify(live?.status ?? live)}`);
  };
  return eventually(check, { timeout: 240_000, interval: 250 });
}

/** @param {any} live */
export const isReady = (live) =>
  conditionOf(live, "Ready")?.status === "True" &&
  !conditionOf(live, "Reconciling") &&
  live.status.observedGeneration === live.metadata.generation;

/** As `flux reconcile`, without the wait. Returns the request's token. @type {(cluster: any, object: any) => Promise<string>} */
export async function request(cluster, object) {
  const token = unique("request");
  await until(cluster, object, Boolean);
  await cluster.patch(await cluster.pathOf(object), {
    metadata: { annotations: { "reconcile.fluxcd.io/requestedAt": token } },
  });
  return token;
}

/** Has this cluster's controllers reconcile each in turn, to the end. @type {(cluster: any, ...objects: any[]) => Promise<void>} */
export async function reconcile(cluster, ...objects) {
  for (const object of objects) {
    const token = await request(cluster, object);
    await until(cluster, object, (live) => live.status?.lastHandledReconcileAt === token && isReady(live));
  }
}
