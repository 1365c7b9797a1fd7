// @ts-check
// Starts and asks the stand-in cloud of ../cmd/cloud.
import { freePort } from "../../../dist/sandbox/free-port.js";
import { supervise } from "../../../dist/sandbox/supervise.js";
import { configMap, eventually, freshCluster, onCleanUp, scratch } from "../../support/index.js";
import { programPath } from "../support/programs.js";

/**
 * @typedef {{ id: string, cluster: string, name: string, role: string, madeBy: string, destroyedBy?: string }} CloudMachine
 * @typedef {Awaited<ReturnType<typeof startCloud>>} Cloud
 */

export async function startCloud() {
  // Without controllers, since they would mark a Node that has no kubelet as lost.
  const workload = await freshCluster(/** @type {object} */ ({ controllers: false }));
  // By this a control plane knows that `kubeadm init` has run.
  await workload.apply(configMap("kube-system", "kubeadm-config"), {});
  const port = await freePort();
  const args = [`--port=${port}`, `--kubeconfig=${workload.kubeconfig}`];
  onCleanUp(supervise("cloud", programPath("cloud"), args, scratch()).stop);

  /** @type {(verb: string, request?: object) => Promise<any>} */
  async function call(verb, request = {}) {
    return (await fetch(`http://127.0.0.1:${port}/${verb}`, { method: "POST", body: JSON.stringify(request) })).json();
  }
  await eventually(() => call("machines"));

  /** All that were ever made for a Cluster. @type {(cluster: string) => Promise<CloudMachine[]>} */
  const machines = async (cluster) =>
    (await call("machines")).filter((/** @type {CloudMachine} */ each) => each.cluster === cluster);

  // The cloud knows a Cluster as `namespace.name`.
  return {
    port,
    workload,
    machines,
    /** Each as, say, "worker made by source, destroyed by target". @param {string} cluster */
    ledger: async (cluster) =>
      (await machines(cluster)).map(
        ({ role, madeBy, destroyedBy }) =>
          `${role} made by ${madeBy}${destroyedBy ? `, destroyed by ${destroyedBy}` : ""}`,
      ),
    /** While it is stalled, no machine finishes booting or is destroyed. @type {(cluster: string, stalled: boolean) => Promise<void>} */
    stall: (cluster, stalled) => call("stall", { cluster, stalled }),
  };
}
