// @ts-check
// What `clusterctl init` leaves in a management cluster, from the pinned module's own manifests.
import { freePort } from "../../../dist/sandbox/free-port.js";
import { eventually } from "../../support/eventually.js";
import { crd, deployment, mustRun, namespaceNamed, tool } from "../../support/index.js";
import { startKubelet } from "../support/kubelet.js";
import { moduleFile } from "../support/programs.js";
import { webhookAddress } from "../support/webhooks.js";

const MODULE = "sigs.k8s.io/cluster-api";
const FOLDERS = ["core", "bootstrap/kubeadm", "controlplane/kubeadm"];
const PROVIDER = "cluster.x-k8s.io/provider";
const INSTALLED = "clusterctl.cluster.x-k8s.io";

/** The programs run as an administrator, and serve with the cluster's own certificate. */
const UNUSED = /^(Certificate|Issuer|Service|(Cluster)?Role(Binding)?)$/;

/** The objects of each provider. @returns {Promise<any[][]>} */
export async function readProviders() {
  const kubectl = await tool("kubectl");
  const version = moduleFile(MODULE).split("@").at(-1);
  const real = FOLDERS.map(async (folder) => {
    const args = [
      "label",
      "--local",
      "-k",
      moduleFile(MODULE, folder, "config/default"),
      `${INSTALLED}=`,
      "-o",
      "json",
    ];
    const { stdout } = await mustRun(kubectl, args, {});
    // Descriptions are most of the bytes, and decide nothing.
    const text = stdout.replace(/^( *"description": )".*"(,?)$/gm, '$1""$2').replace(/:main"/g, `:${version}"`);
    return JSON.parse(`[${text.replace(/^}\n{/gm, "},{")}]`).filter(
      (/** @type {any} */ { kind }) => !UNUSED.test(kind),
    );
  });
  return [...(await Promise.all(real)), ourProvider()];
}

function ourProvider() {
  const labels = { [INSTALLED]: "", [PROVIDER]: "infrastructure-cloud", "cluster.x-k8s.io/v1beta2": "v1beta2" };
  const crds = ["CloudCluster", "CloudClusterTemplate", "CloudMachine", "CloudMachineTemplate"].map((kind) => {
    const { metadata, spec, ...rest } = crd("infrastructure.cluster.x-k8s.io", kind);
    const versions = [{ ...spec.versions[0], name: "v1beta2" }];
    return { ...rest, metadata: { ...metadata, labels }, spec: { ...spec, versions } };
  });
  const pod = { containers: [{ name: "manager", image: "example.test/cloud-controller:v1.0.0" }] };
  return [
    namespaceNamed("capx-system"),
    ...crds,
    deployment("capx-system", "capx-controller-manager", { labels, pod }),
  ];
}

/**
 * Installs the providers and waits until they are Ready. The cloud counts what they do under `account`.
 * @type {(cluster: any, providers: any[][], cloud: { port: number }, account: string) => Promise<void>}
 */
export async function install(cluster, providers, cloud, account) {
  /** @type {Record<string, import("../support/kubelet.js").Image>} */
  const images = {};
  const objects = [];
  for (const provider of providers) {
    const { port, certDir, pointHere } = await webhookAddress(cluster);
    const { metadata, spec } = provider.find(({ kind }) => kind === "Deployment");
    images[spec.template.spec.containers[0].image.replace(/:[^/]*$/, "")] = async () => {
      const health = await freePort();
      const args = [
        `--provider=${metadata.labels[PROVIDER]}`,
        `--webhook-port=${port}`,
        `--webhook-cert-dir=${certDir}`,
      ];
      args.push(`--health-port=${health}`, `--cloud-port=${cloud.port}`, `--account=${account}`);
      return { program: "cluster-api", args, readyAt: `http://127.0.0.1:${health}/readyz`, env: { GOGC: "300" } };
    };
    objects.push(...provider.map(pointHere));
  }
  await startKubelet(cluster, images);
  await cluster.apply(objects);
  // For the garbage collector to know the new kinds at once.
  await cluster.restartControllers();
  const deployments = objects.filter(({ kind }) => kind === "Deployment");
  const isReady = async () =>
    (await Promise.all(deployments.map(cluster.read))).every((each) => each.status.readyReplicas);
  await eventually(isReady, { timeout: 240_000, interval: 500 });
}
