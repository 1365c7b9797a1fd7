import { cleanUp, onCleanUp } from "./cleanup.js";
import { freshPair } from "./cluster.js";

export default async function start() {
  // jest-stop.js may get its own copy of the modules, but it shares the globals.
  globalThis.stopSharedClusters = cleanUp;
  // The control planes then use twice the memory, and a seventh less time.
  process.env.GOGC ??= "300";
  // The tests keep the cores busy anyway, and a Go program with one thread spends a seventh less on them.
  process.env.GOMAXPROCS ??= "1";
  const pair = await freshPair();
  await Promise.all(Object.values(pair).map(occupyDefaultLock));
  // Workers inherit the environment; JSON keeps the addresses and drops the functions.
  process.env.KUBESTOW_TEST_CLUSTERS = JSON.stringify(pair);
}

/** Test files that shared this lock would fail by chance. While it is kept busy, one that asks for it always fails. */
async function occupyDefaultLock(cluster) {
  const leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
  const metadata = { name: "kubestow", labels: { "kubestow/state": "true" } };
  await cluster.create(leases, { metadata, spec: { holderIdentity: "give-this-test-its-own-state-namespace" } });
  let leaseTransitions = 0;
  const renew = () => cluster.patch(`${leases}/kubestow`, { spec: { leaseTransitions: ++leaseTransitions } });
  const timer = setInterval(() => renew().catch(() => {}), 3000);
  onCleanUp(() => clearInterval(timer));
}
