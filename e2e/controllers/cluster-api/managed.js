// @ts-check
// One workload cluster, as its operator works with it in either management cluster.
import assert from "node:assert/strict";
import { eventually, unique } from "../../support/index.js";
import { groupOf } from "./scene.js";

const CLUSTER_NAME = "cluster.x-k8s.io/cluster-name";
/** Cluster API copies a label in this domain from a Machine to its Node. */
const CANARY = "node.cluster.x-k8s.io/canary";
const REPORT_A_PAUSE = ["KubeadmControlPlane", "MachineDeployment", "MachineSet", "Machine"];

/** @type {<T>(check: () => T) => Promise<Awaited<T>>} */
export const until = (check) => eventually(check, { timeout: 300_000, interval: 1000 });

/** @type {(kind: string, namespace: string) => string} */
export const collection = (kind, namespace) =>
  kind === "Secret" || kind === "ConfigMap"
    ? `/api/v1/namespaces/${namespace}/${kind.toLowerCase()}s`
    : `/apis/${groupOf(kind)}/v1beta2/namespaces/${namespace}/${kind.toLowerCase().replace(/s$/, "se")}s`;

/** @type {(object: any, type: string) => boolean} */
const isNow = ({ metadata, status }, type) =>
  status?.conditions?.some(
    (/** @type {any} */ each) =>
      each.type === type && each.status === "True" && each.observedGeneration === metadata.generation,
  ) ?? false;

/** @type {(cloud: import("./cloud.js").Cloud, namespace: string, name: string) => any} */
export function managed(cloud, namespace, name) {
  const inCloud = `${namespace}.${name}`;
  const path = `${collection("Cluster", namespace)}/${name}`;
  /** @type {(manager: any, kind: string) => Promise<any[]>} */
  const parts = (manager, kind) => manager.list(`${collection(kind, namespace)}?labelSelector=${CLUSTER_NAME}=${name}`);
  const nodes = () => cloud.workload.list(`/api/v1/nodes?labelSelector=cloud.example.test/cluster=${inCloud}`);

  /** @type {(manager: any, kind: string, spec: object) => Promise<void>} */
  async function setSpec(manager, kind, spec) {
    const [{ metadata }] = await parts(manager, kind);
    await manager.patch(`${collection(kind, namespace)}/${metadata.name}`, { spec });
  }

  /** @type {(manager: any, replicas: number) => Promise<void>} */
  async function setWorkers(manager, replicas) {
    const { topology } = (await manager.get(path)).spec;
    if (!topology) return setSpec(manager, "MachineDeployment", { replicas });
    const machineDeployments = [{ ...topology.workers.machineDeployments[0], replicas }];
    await manager.patch(path, { spec: { topology: { workers: { machineDeployments } } } });
  }

  let canary = CANARY;

  /** Gives all Machines a new label in place of the last. @param {any} manager */
  async function relabel(manager) {
    const last = canary;
    canary = unique(CANARY);
    const labels = { [canary]: "yes" };
    const metadata = { labels: { ...labels, [last]: null } };
    const { topology } = (await manager.get(path)).spec;
    if (topology) {
      const machineDeployments = [{ ...topology.workers.machineDeployments[0], metadata: { labels } }];
      await manager.patch(path, {
        spec: { topology: { workers: { machineDeployments }, controlPlane: { metadata } } },
      });
    } else {
      await setSpec(manager, "MachineDeployment", { template: { metadata } });
      await setSpec(manager, "KubeadmControlPlane", { machineTemplate: { metadata } });
    }
  }

  /** Waits until each of `count` Machines has a Node, and is Ready. @type {(manager: any, count: number) => Promise<void>} */
  const runs = (manager, count) =>
    until(async () => {
      const states = (await parts(manager, "Machine")).map((each) => isNow(each, "Ready") && each.status.phase);
      assert.deepEqual(states, Array(count).fill("Running"), `the Machines of ${inCloud} are [${states}]`);
    });

  return {
    name,
    namespace,
    path,
    id: `clusters.cluster.x-k8s.io/${namespace}/${name}`,
    parts,
    runs,
    ledger: () => cloud.ledger(inCloud),
    machines: () => cloud.machines(inCloud),
    /** @param {boolean} stalled */
    stall: (stalled) => cloud.stall(inCloud, stalled),
    setWorkers,

    /**
     * Sends a new label through the control plane, the MachineDeployment, its set and each Machine to the Nodes. A
     * restored status could pass for the controllers' own, but this cannot, and it needs keys that the cluster accepts.
     * The last label goes only if the controllers still own the fields that they had applied.
     * @param {any} manager
     */
    async isManagedBy(manager) {
      await relabel(manager);
      await until(async () => {
        const alive = (await cloud.machines(inCloud)).filter(({ destroyedBy }) => !destroyedBy);
        const labels = (await nodes()).flatMap((/** @type {any} */ node) => Object.keys(node.metadata.labels));
        const canaries = labels.filter((/** @type {string} */ each) => each.startsWith(CANARY));
        assert.deepEqual(canaries, Array(alive.length).fill(canary));
        assert.equal((await parts(manager, "Machine")).length, alive.length);
      });
    },

    /** Waits until the controllers have seen each object as it is now, and have reported it paused. @param {any} manager */
    isPausedIn: (manager) =>
      until(async () => {
        const all = await Promise.all([manager.get(path), ...REPORT_A_PAUSE.map((kind) => parts(manager, kind))]);
        const live = all.flat().filter((each) => !isNow(each, "Paused"));
        assert.deepEqual(
          live.map(({ kind, metadata }) => `${kind}/${metadata.name}`),
          [],
        );
      }),
  };
}
