// @ts-check
// Cluster API clusters in one namespace, with what they share. Valid for the real CRDs, and in the order of their owners.
import { SCENE_OWNER } from "../support/builders.js";

const GROUPS = {
  "cluster.x-k8s.io": ["Cluster", "ClusterClass", "MachineSet", "Machine"],
  "infrastructure.cluster.x-k8s.io": [
    "DockerCluster",
    "DockerClusterTemplate",
    "DockerMachine",
    "DockerMachineTemplate",
  ],
  "controlplane.cluster.x-k8s.io": ["KubeadmControlPlaneTemplate"],
  "bootstrap.cluster.x-k8s.io": ["KubeadmConfig"],
  "addons.cluster.x-k8s.io": ["ClusterResourceSet", "ClusterResourceSetBinding"],
};

/** From each custom kind to its group. */
export const KINDS = new Map(Object.entries(GROUPS).flatMap(([group, kinds]) => kinds.map((kind) => [kind, group])));
export const NAMESPACE = "team";

/** @param {string} kind */
const apiVersionOf = (kind) => (KINDS.has(kind) ? `${KINDS.get(kind)}/v1beta2` : "v1");
/** @type {(kind: string, name: string) => object} */
const ref = (kind, name) => ({ apiGroup: KINDS.get(kind), kind, name });
/** @param {string} cluster */
const labelOf = (cluster) => ({ "cluster.x-k8s.io/cluster-name": cluster });
const finalizers = ["example.test/tear-down"];

/** @param {{ kind: string, metadata: { namespace?: string, name: string } }} object */
export function idOf({ kind, metadata: { namespace, name } }) {
  const plural = `${kind.toLowerCase()}${kind.endsWith("s") ? "es" : "s"}`;
  return [KINDS.has(kind) ? `${plural}.${KINDS.get(kind)}` : plural, namespace, name].filter(Boolean).join("/");
}

/** @param {string} name */
export const clusterId = (name) => idOf(one("Cluster", name));

/**
 * @param {string} kind
 * @param {string} name
 * @param {string[][]} owners Pairs of a kind and a name.
 */
function one(kind, name, fields = {}, owners = [], metadata = {}) {
  const owner = owners.map(([ofKind = "", ofName]) => `${apiVersionOf(ofKind)},${ofKind},${ofName}`).join(";");
  const annotations = owner ? { annotations: { [SCENE_OWNER]: owner } } : {};
  const all = { name, namespace: NAMESPACE, ...annotations, ...metadata };
  return { apiVersion: apiVersionOf(kind), kind, metadata: all, ...fields };
}

/** What every cluster needs first. */
export function common() {
  /** @param {string} kind */
  const template = (kind) => ({ templateRef: { apiVersion: apiVersionOf(kind), kind, name: "standard" } });
  const spec = {
    infrastructure: template("DockerClusterTemplate"),
    controlPlane: template("KubeadmControlPlaneTemplate"),
  };
  const ofClass = [["ClusterClass", "standard"]];
  const rollout = { strategy: { type: "RollingUpdate" } };
  const addon = { clusterSelector: { matchLabels: { cni: "on" } }, resources: [{ kind: "ConfigMap", name: "cni" }] };
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } },
    one("ClusterClass", "standard", { spec }),
    one("DockerClusterTemplate", "standard", { spec: { template: { spec: {} } } }, ofClass),
    one("KubeadmControlPlaneTemplate", "standard", { spec: { template: { spec: { rollout } } } }, ofClass),
    one("ClusterResourceSet", "cni", { spec: addon }, [], { finalizers }),
    one("ConfigMap", "cni", { data: { "cni.yaml": "{}" } }, [["ClusterResourceSet", "cni"]]),
  ];
}

/**
 * The template that the machines of every cluster are made from.
 * @param {string[]} clusters Its owners.
 */
export function sharedTemplate(...clusters) {
  const owners = clusters.map((name) => ["Cluster", name]);
  return one("DockerMachineTemplate", "workers", { spec: { template: { spec: { customImage: "node" } } } }, owners);
}

/**
 * @param {string} cluster
 * @param {string} name
 */
export function machineOf(cluster, name) {
  const metadata = { labels: labelOf(cluster), finalizers };
  const providerID = `docker:////${name}`;
  const bootstrap = { configRef: ref("KubeadmConfig", name), dataSecretName: name };
  const spec = { clusterName: cluster, providerID, bootstrap, infrastructureRef: ref("DockerMachine", name) };
  return [
    one("Machine", name, { spec, status: { phase: "Running" } }, [["MachineSet", cluster]], metadata),
    one("DockerMachine", name, { spec: { providerID } }, [["Machine", name]], metadata),
    one("KubeadmConfig", name, { spec: { format: "cloud-config" } }, [["Machine", name]], { labels: labelOf(cluster) }),
    one("Secret", name, { data: { value: btoa("join") } }, [["KubeadmConfig", name]], { labels: labelOf(cluster) }),
  ];
}

/**
 * All that is one cluster's alone.
 * @param {string} name
 */
export function clusterOf(name) {
  const labels = labelOf(name);
  const own = [["Cluster", name]];
  const topology = { classRef: { name: "standard" }, version: "v1.34.3" };
  const machine = {
    clusterName: name,
    bootstrap: { dataSecretName: "" },
    infrastructureRef: ref("DockerMachineTemplate", "workers"),
  };
  const template = { metadata: { labels }, spec: machine };
  const set = { clusterName: name, replicas: 1, selector: { matchLabels: labels }, template };
  const binding = { clusterName: name, bindings: [{ clusterResourceSetName: "cni" }] };
  const spec = { topology, infrastructureRef: ref("DockerCluster", name) };
  return [
    one("Cluster", name, { spec, status: { phase: "Provisioned" } }, [], { finalizers }),
    one("DockerCluster", name, { spec: { loadBalancer: { imageTag: "1" } } }, own, { labels, finalizers }),
    one("MachineSet", name, { spec: set }, own, { labels, finalizers }),
    ...machineOf(name, `${name}-a`),
    // Tied by a label, by its name, and by a field.
    one("Secret", `${name}-extra`, { data: { value: btoa("extra") } }, [], { labels }),
    one("Secret", `${name}-ca`, { data: { "tls.key": btoa("key") } }),
    one("ClusterResourceSetBinding", name, { spec: binding }, [["ClusterResourceSet", "cni"]]),
  ];
}
