import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { startControlPlane } from "../../dist/sandbox/index.js";
import { createAccount, writeKubeconfig } from "./accounts.js";
import { onCleanUp } from "./cleanup.js";
import { createClient, ignoreNotFound } from "./client.js";
import { apply, awaitGarbageCollector, pathOf } from "./objects.js";
import { mustRun } from "./run.js";
import { scratch, unique } from "./scratch.js";
import { programs, tool } from "./tools.js";

export const SERVICE_CIDRS = { source: "10.96.0.0/16", target: "10.112.0.0/16" };

/** Adds the test client to `{ kubeconfig, server, caFile, token }`. */
export function connect(plane) {
  const client = createClient(plane);
  onCleanUp(client.close);
  const cluster = {
    ...plane,
    ...client,
    apply: (objects, options) => apply(client, objects, options),
    pathOf: (object) => pathOf(client, object),
    read: (object) => pathOf(client, object).then(client.find, ignoreNotFound),
    awaitGarbageCollector: (sample) => awaitGarbageCollector(client, sample),
    async namespace(prefix) {
      return (await client.create("/api/v1/namespaces", { metadata: { name: unique(prefix) } })).metadata.name;
    },
    async kubectl(...args) {
      const env = { KUBECACHEDIR: join(dirname(plane.kubeconfig), "kubectl-cache") };
      return (await mustRun(await tool("kubectl"), args, { cluster, env, cwd: process.cwd() })).stdout;
    },
    async serviceAccount(rules, { namespace } = {}) {
      const account = {
        server: plane.server,
        caFile: plane.caFile,
        token: await createAccount(cluster, rules, namespace),
      };
      return connect({ ...account, stateNamespace: plane.stateNamespace, kubeconfig: writeKubeconfig({ account }) });
    },
  };
  return cluster;
}

/** The sandbox does not pass GOMAXPROCS on, so scripts set it. */
function withThreadLimit(found) {
  const { GOMAXPROCS } = process.env;
  if (!GOMAXPROCS) return found;
  const folder = scratch();
  const scripts = ["etcd", "apiServer", "controllerManager"].map((key) => {
    writeFileSync(join(folder, key), `#!/bin/sh\nGOMAXPROCS=${GOMAXPROCS} exec '${found[key]}' "$@"\n`, {
      mode: 0o755,
    });
    return [key, join(folder, key)];
  });
  return { ...found, ...Object.fromEntries(scripts) };
}

/** A control plane of the caller's own, stopped by `cleanUp`. Takes `version` and the sandbox's options. */
export async function freshCluster({ version, ...options } = {}) {
  const plane = await startControlPlane({ programs: withThreadLimit(await programs(version)), ...options });
  onCleanUp(plane.stop);
  return connect(plane);
}

/** A source and a target whose Service ranges differ, as those of two real clusters may. */
export async function freshPair({ source: sourceOptions, target: targetOptions } = {}) {
  // Installs once, instead of twice side by side.
  await programs(sourceOptions?.version);
  const [source, target] = await Promise.all([
    freshCluster({ serviceCidr: SERVICE_CIDRS.source, ...sourceOptions }),
    freshCluster({ serviceCidr: SERVICE_CIDRS.target, ...targetOptions }),
  ]);
  return { source, target };
}

/** Jest loads this module anew for each test file. */
const stateNamespace = unique("state");

/** The pair that jest started for all test files. */
export function sharedClusters() {
  if (!process.env.KUBESTOW_TEST_CLUSTERS) throw new Error("the shared clusters exist only under `npm run e2e`");
  const { source, target } = JSON.parse(process.env.KUBESTOW_TEST_CLUSTERS);
  return { source: connect({ ...source, stateNamespace }), target: connect({ ...target, stateNamespace }) };
}
