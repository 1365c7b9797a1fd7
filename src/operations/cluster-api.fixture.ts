// Stand-ins for Cluster API's objects, for the clusters in memory. No controller runs.
import type { JsonMap } from "../json/json.js";
import type { ControlPlane } from "../testing/control-plane.js";
import { crd, deployment, namespace, object, ownedBy, secret } from "../testing/objects.js";

const PROVIDER = "cluster.x-k8s.io/provider";
export const CORE = "deployments.apps/capi-system/capi-controller-manager";
export const clusterId = (name: string) => `clusters.cluster.x-k8s.io/lab/${name}`;
export const machineId = (name: string) => `machines.cluster.x-k8s.io/lab/${name}`;

export function installKinds(cluster: ControlPlane): void {
  const of = (provider: string) => ({ metadata: { labels: { [PROVIDER]: provider } } });
  for (const kind of ["Cluster", "Machine", "MachineDeployment", "MachineHealthCheck"])
    cluster.put(crd(kind, "cluster.x-k8s.io", of("cluster-api")));
  cluster.put(crd("DOCluster", "infrastructure.cluster.x-k8s.io", of("infrastructure-digitalocean")));
  cluster.put(namespace("lab"));
}

export function installProvider(
  cluster: ControlPlane,
  { short = "capi", provider = "cluster-api", version = "v1.14.2", replicas = 1, status = {} as JsonMap } = {},
): void {
  const containers = [
    { name: "proxy", image: "registry.example.test:5000/proxy:v0.8.0" },
    { name: "manager", image: `${cluster.name}.example.test:5000/${short}:${version}` },
  ];
  const path = `${short}-system/${short}-controller-manager`;
  const template = { metadata: { labels: { app: path.replace("/", ".") } }, spec: { containers } };
  cluster.put(namespace(`${short}-system`));
  cluster.put(deployment(path, { replicas, template }, { metadata: { labels: { [PROVIDER]: provider } }, status }));
}

/** A Cluster with its authority and one Machine, `NAME-SITE`. Clusters of different sites are different clusters. */
export function addCluster(cluster: ControlPlane, name: string, site = "old", spec: JsonMap = {}): void {
  const status = { phase: "Provisioned", initialization: { infrastructureProvisioned: true } };
  const controlPlaneEndpoint = { host: `${name}.${site}.example.test`, port: 6443 };
  const owner = cluster.put(
    object("cluster.x-k8s.io/v1", "Cluster", `lab/${name}`, { spec: { controlPlaneEndpoint, ...spec }, status }),
  );
  cluster.put(secret(`lab/${name}-ca`, { "tls.crt": `certificate of ${site}` }));
  cluster.put(
    object("cluster.x-k8s.io/v1", "Machine", `lab/${name}-${site}`, {
      metadata: { ...ownedBy(owner).metadata, finalizers: ["machine.cluster.x-k8s.io"] },
      spec: { clusterName: name, providerID: `test://${name}-${site}` },
      status: { phase: "Running", nodeRef: { name: `${name}-${site}` } },
    }),
  );
}
