// @ts-check
// A small scene in Sylva's shape: the HelmRelease sylva-units renders one Kustomization for each unit. Only Flux is
// real. The other operators are stand-ins whose pods do nothing, and their CRDs accept anything.
import { watch } from "../../control/watch.js";
import { ignoreNotFound } from "../../support/client.js";
import {
  crd,
  deployment,
  loadScene,
  make,
  namespaceNamed,
  ownedInScene,
  secret,
  workload,
} from "../../support/index.js";
import { fluxObjects } from "./install.js";
import { gitSource, helmChart, helmRelease, isReady, kustomization, until } from "./objects.js";
import { gitRepository } from "./sources.js";

const HOME = "sylva-system";
const CAPI = "cluster.x-k8s.io";

/** Each unit's `dependsOn`, as sylva-core has them but with fewer units between. */
const UNITS = {
  "root-dependency-1": [],
  "flux-system": ["root-dependency-1"],
  cluster: ["root-dependency-1"],
  "cluster-machines-ready": ["cluster"],
  "external-secrets-operator": ["cluster-machines-ready"],
  "sylva-units-operator": ["cluster-machines-ready", "flux-system"],
  vault: ["cluster-machines-ready"],
};

/** @param {string} name @param {string[]} dependencies */
export const unit = (name, dependencies = []) =>
  kustomization(HOME, name, {
    path: `units/${name}`,
    wait: true,
    timeout: "5m",
    dependsOn: dependencies.map((name) => ({ name })),
  });

/** @type {(name: string, spec?: object) => object} */
const chartInGit = (name, spec) => ({
  spec: { chart: `charts/${name}`, sourceRef: { kind: "GitRepository", name: "git" }, ...spec },
});

const cluster = make(`${CAPI}/v1`, "Cluster", HOME, "edge", { spec: {} });
export const SYLVA = {
  git: gitSource(HOME, "git", {}),
  chart: helmChart(HOME, `${HOME}-sylva-units`, {}),
  release: helmRelease(HOME, "sylva-units", {
    chart: chartInGit("sylva-units", {
      reconcileStrategy: "Revision",
      valuesFiles: ["charts/sylva-units/values.yaml"],
    }),
    driftDetection: { mode: "enabled" },
    install: { disableWait: true },
    upgrade: { disableWait: true },
  }),
  secretsRelease: helmRelease(HOME, "external-secrets-operator", {
    chart: chartInGit("external-secrets"),
    driftDetection: { mode: "enabled" },
  }),
  secretsOperator: deployment(HOME, "external-secrets"),
  unitsOperator: deployment(HOME, "sylva-units-operator-controller-manager"),
  cluster,
  machine: make(`${CAPI}/v1`, "Machine", HOME, "edge-1", { spec: { clusterName: "edge" }, ...ownedInScene(cluster) }),
  externalSecret: make("external-secrets.io/v1", "ExternalSecret", HOME, "login", { spec: {} }),
  unitsRelease: make("unitsoperator.sylva/v1", "SylvaUnitsRelease", HOME, "edge", { spec: {} }),
  vault: make("vault.banzaicloud.com/v1", "Vault", "vault", "vault", { spec: {} }),
  vaultServers: workload("StatefulSet", "vault", "vault", { replicas: 0 }),
};

/**
 * Reports the stand-ins' pods as Ready, from when the result is called.
 * @param {any} cluster
 */
export async function standInPods(cluster) {
  let allow = () => {};
  const isAllowed = new Promise((resolve) => {
    allow = () => resolve(true);
  });
  await watch(cluster, [`/api/v1/namespaces/${HOME}/pods`], async (/** @type {any} */ pod) => {
    if (pod.status.phase !== "Pending") return;
    await isAllowed;
    const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
    await cluster.patch(`${await cluster.pathOf(pod)}/status`, { status }).catch(ignoreNotFound);
  });
  return allow;
}

/** Installs it into a cluster that runs Flux. Returns the upgrade that removes the unit `vault`. @param {any} source */
export async function installSylva(source) {
  const git = await gitRepository();
  /** @type {(name: string, objects: object[]) => Record<string, object>} */
  const folder = (name, objects) => Object.fromEntries(objects.map((one, index) => [`${name}/${index}.yaml`, one]));
  /** @param {string} name */
  const chart = (name) => ({
    [`charts/${name}/Chart.yaml`]: { apiVersion: "v2", name, version: "1.0.0" },
    [`charts/${name}/values.yaml`]: {},
  });
  const units = Object.entries(UNITS).map(([name, dependencies]) => [
    `charts/sylva-units/templates/${name}.yaml`,
    unit(name, dependencies),
  ]);
  git.commit({
    ...chart("sylva-units"),
    ...Object.fromEntries(units),
    ...chart("external-secrets"),
    ...folder("charts/external-secrets/templates", [SYLVA.secretsOperator]),
    "units/root-dependency-1/README": "",
    "units/cluster-machines-ready/README": "",
    ...folder("units/flux-system", fluxObjects()),
    ...folder("units/cluster", [cluster]),
    ...folder("units/external-secrets-operator", [SYLVA.secretsRelease]),
    ...folder("units/sylva-units-operator", [SYLVA.unitsOperator]),
    ...folder("units/vault", [SYLVA.vault, SYLVA.vaultServers]),
  });

  const custom = [cluster, SYLVA.machine, SYLVA.externalSecret, SYLVA.unitsRelease, SYLVA.vault];
  await source.apply([
    ...custom.map(({ apiVersion, kind }) => crd(apiVersion.replace("/v1", ""), kind)),
    ...[HOME, "vault"].map((name) => namespaceNamed(name)),
    gitSource(HOME, "git", { url: git.url }),
    SYLVA.release,
  ]);
  for (const name of Object.keys(UNITS)) await until(source, unit(name), isReady);
  await loadScene(source, [SYLVA.machine, secret(HOME, "edge-ca"), SYLVA.externalSecret, SYLVA.unitsRelease]);
  return () => git.commit({ "charts/sylva-units/templates/vault.yaml": null });
}
