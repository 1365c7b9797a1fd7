// @ts-check
// What a team would apply: Clusters with one control plane machine and one worker each.
import { readFileSync } from "node:fs";
import { configMap, make, secret, UNREACHABLE } from "../../support/index.js";

/** @typedef {{ namespace: string, name: string }} Name */

const VERSION = "v1.34.3";
const GROUPS = {
  Cloud: "infrastructure.",
  KubeadmConfig: "bootstrap.",
  KubeadmControl: "controlplane.",
  ClusterResource: "addons.",
};

/** @param {string} kind */
export const groupOf = (kind) =>
  `${Object.entries(GROUPS).find(([start]) => kind.startsWith(start))?.[1] ?? ""}cluster.x-k8s.io`;

/** @type {(kind: string, name: Name, spec: object, fields?: object) => object} */
const object = (kind, { namespace, name }, spec, fields) =>
  make(`${groupOf(kind)}/v1beta2`, kind, namespace, name, { spec, ...fields });
/** @type {(kind: string, name: Name) => object} */
const reference = (kind, { name }) => ({ apiGroup: groupOf(kind), kind, name });
/** @type {(kind: string, name: Name) => object} */
const templateRef = (kind, { name }) => ({ templateRef: { apiVersion: `${groupOf(kind)}/v1beta2`, kind, name } });

const TEMPLATE = { template: { spec: { size: "small" } } };
const JOIN = { template: { spec: { preKubeadmCommands: ["true"] } } };
const WITH_ADD_ON = { labels: { network: "default" } };
const HEALTH = { checks: { unhealthyNodeConditions: [{ type: "Ready", status: "Unknown", timeoutSeconds: 300 }] } };

// With an external etcd and a known expiry, the control plane has no reason to dial into a machine.
const EXPIRY = { annotations: { "machine.cluster.x-k8s.io/certificates-expiry": "2100-01-01T00:00:00Z" } };
const ETCD = {
  endpoints: [`https://${UNREACHABLE}`],
  caFile: "/etcd/ca.crt",
  certFile: "/etcd/tls.crt",
  keyFile: "/etcd/tls.key",
};
const kubeadmConfigSpec = { clusterConfiguration: { encryptionAlgorithm: "ECDSA-P256", etcd: { external: ETCD } } };

/** A user supplies these, with no label and no owner. Any key pair does. @type {(it: Name, caFile: string) => object[]} */
function etcdLogin({ namespace, name }, caFile) {
  const certificate = { "tls.crt": readFileSync(caFile, "base64") };
  const key = { "tls.key": readFileSync(caFile.replace(/crt$/, "key"), "base64") };
  return [
    secret(namespace, `${name}-etcd`, { data: certificate }),
    secret(namespace, `${name}-apiserver-etcd-client`, { data: { ...certificate, ...key } }),
  ];
}

/** @type {(it: Name, caFile: string) => object[]} */
export function plainCluster(it, caFile) {
  const infrastructureRef = reference("CloudMachineTemplate", it);
  const bootstrap = { configRef: reference("KubeadmConfigTemplate", it) };
  const clusterName = it.name;
  const workers = { matchLabels: { "cluster.x-k8s.io/deployment-name": it.name } };
  const parts = {
    infrastructureRef: reference("CloudCluster", it),
    controlPlaneRef: reference("KubeadmControlPlane", it),
  };
  return [
    ...etcdLogin(it, caFile),
    object("CloudCluster", it, {}),
    object("CloudMachineTemplate", it, TEMPLATE),
    object("KubeadmConfigTemplate", it, JOIN),
    object("KubeadmControlPlane", it, {
      replicas: 1,
      version: VERSION,
      kubeadmConfigSpec,
      machineTemplate: { metadata: EXPIRY, spec: { infrastructureRef } },
    }),
    object("Cluster", it, parts, WITH_ADD_ON),
    object("MachineDeployment", it, {
      clusterName,
      replicas: 1,
      selector: workers,
      template: {
        metadata: { labels: workers.matchLabels },
        spec: { clusterName, version: VERSION, bootstrap, infrastructureRef },
      },
    }),
    object("MachineHealthCheck", it, { clusterName, selector: workers, ...HEALTH }),
  ];
}

/** A class with a variable, which the Cluster's webhook gives its default. @param {Name} it */
export function clusterClass(it) {
  const machines = templateRef("CloudMachineTemplate", it);
  const selector = {
    apiVersion: `${groupOf("Cloud")}/v1beta2`,
    kind: "CloudMachineTemplate",
    matchResources: { controlPlane: true, machineDeploymentClass: { names: ["worker"] } },
  };
  const jsonPatches = [{ op: "add", path: "/spec/template/spec/size", valueFrom: { variable: "size" } }];
  return [
    object("CloudClusterTemplate", it, TEMPLATE),
    object("CloudMachineTemplate", it, TEMPLATE),
    object("KubeadmConfigTemplate", it, JOIN),
    object("KubeadmControlPlaneTemplate", it, { template: { spec: { kubeadmConfigSpec } } }),
    object("ClusterClass", it, {
      infrastructure: templateRef("CloudClusterTemplate", it),
      controlPlane: {
        ...templateRef("KubeadmControlPlaneTemplate", it),
        metadata: EXPIRY,
        machineInfrastructure: machines,
      },
      workers: {
        machineDeployments: [
          {
            class: "worker",
            bootstrap: templateRef("KubeadmConfigTemplate", it),
            infrastructure: machines,
            healthCheck: HEALTH,
          },
        ],
      },
      variables: [{ name: "size", required: true, schema: { openAPIV3Schema: { type: "string", default: "large" } } }],
      patches: [{ name: "size", definitions: [{ selector, jsonPatches }] }],
    }),
  ];
}

/** @type {(it: Name, className: string, caFile: string) => object[]} */
export function clusterOfClass(it, className, caFile) {
  const topology = {
    classRef: { name: className },
    version: VERSION,
    controlPlane: { replicas: 1 },
    workers: { machineDeployments: [{ class: "worker", name: "workers", replicas: 1 }] },
  };
  return [...etcdLogin(it, caFile), object("Cluster", it, { topology }, WITH_ADD_ON)];
}

/** Applies a ConfigMap with the namespace's name, once, to each Cluster there. @param {string} namespace */
export function addOn(namespace) {
  const name = "network";
  const clusterSelector = { matchLabels: WITH_ADD_ON.labels };
  return [
    configMap(namespace, name, { data: { manifest: JSON.stringify(configMap("default", namespace)) } }),
    object("ClusterResourceSet", { namespace, name }, { clusterSelector, resources: [{ kind: "ConfigMap", name }] }),
  ];
}
