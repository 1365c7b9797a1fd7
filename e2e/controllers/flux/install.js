// @ts-check
// Flux's real source, kustomize and helm controllers, as the pods of their usual Deployments.
import { basename } from "node:path";
import { freePort } from "../../../dist/sandbox/free-port.js";
import { deployment, eventually, loadCrds, namespaceNamed, UNREACHABLE } from "../../support/index.js";
import { startKubelet } from "../support/kubelet.js";
import { moduleFile } from "../support/programs.js";

/** @import { Image } from "../support/kubelet.js" */

const PROGRAMS = ["source-controller", "kustomize-controller", "helm-controller"];
const MODULES = PROGRAMS.map((name) => moduleFile(`github.com/fluxcd/${name}`));
const PART_OF_FLUX = { "app.kubernetes.io/part-of": "flux" };

/** The Namespace and the Deployments. */
export const fluxObjects = () => [
  namespaceNamed("flux-system", { labels: PART_OF_FLUX }),
  ...MODULES.map((folder) => {
    const [name = "", version] = basename(folder).split("@");
    const containers = [{ name: "manager", image: `ghcr.io/fluxcd/${name}:${version}` }];
    const labels = { ...PART_OF_FLUX, "app.kubernetes.io/component": name };
    return deployment("flux-system", name, { labels, pod: { containers } });
  }),
];

/** Runs Flux's pods, once the cluster has any. @param {any} cluster */
export async function runFluxPods(cluster) {
  const storage = `127.0.0.1:${await freePort()}`;
  /** @type {(program: string) => Image} */
  const image = (program) => async (_pod, folder) => {
    const health = `127.0.0.1:${await freePort()}`;
    // Artifacts have one address in all clusters, which leads each to its own source-controller. So it is here.
    const storing = [`--storage-path=${folder}`, `--storage-addr=${storage}`, `--storage-adv-addr=${UNREACHABLE}`];
    const common = [
      "--metrics-addr=0",
      `--health-addr=${health}`,
      "--requeue-dependency=500ms",
      "--max-retry-delay=2s",
    ];
    return {
      program,
      args: [...common, ...(program === "source-controller" ? storing : [])],
      env: { SOURCE_CONTROLLER_LOCALHOST: storage },
      readyAt: `http://${health}/readyz`,
    };
  };
  const images = Object.fromEntries(PROGRAMS.map((name) => [`ghcr.io/fluxcd/${name}`, image(name)]));
  await startKubelet(cluster, images);
}

/** As `flux install`. @param {any} cluster */
export async function installFlux(cluster) {
  const crds = await loadCrds(
    cluster,
    MODULES.map((folder) => `${folder}/config/crd/bases`),
  );
  for (const crd of crds) await cluster.patch(await cluster.pathOf(crd), { metadata: { labels: PART_OF_FLUX } });
  const [, ...deployments] = await cluster.apply(fluxObjects());
  for (const one of deployments)
    await eventually(async () => (await cluster.read(one)).status.availableReplicas === 1, { timeout: 180_000 });
}
