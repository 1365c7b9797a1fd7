import { apiProxy, decoded, kubestow, leasePath, make, secret, unique, workspace } from "../support/index.js";

export const CRON_JOBS = "cronjobs.batch";

export function cronJob(namespace, name, spec) {
  const pod = { restartPolicy: "Never", containers: [{ name: "main", image: "example.test/main" }] };
  // No test runs on 30 February, so no Job appears.
  const jobTemplate = { spec: { template: { spec: pod } } };
  return make("batch/v1", "CronJob", namespace, name, { spec: { schedule: "0 0 30 2 *", jobTemplate, ...spec } });
}

export const password = (namespace, name, value, fields) =>
  secret(namespace, name, { data: { password: btoa(value) }, ...fields });

/** A namespace that is in each of the clusters, and a workspace with a lock of its own in each. */
export async function scene(...clusters) {
  const namespace = unique("race");
  const [work] = await Promise.all([
    workspace({ ownLockIn: clusters }),
    ...clusters.map(({ create }) => create("/api/v1/namespaces", { metadata: { name: namespace } })),
  ]);
  const match = (...resources) => ({ resources, namespaces: [namespace] });
  return {
    work,
    namespace,
    match,
    /** The ID of the Namespace, which every backup takes along. */
    home: `namespaces/${namespace}`,
    id: (resource, name) => `${resource}/${namespace}/${name}`,
    /** A set's spec that takes these resources from the namespace, and holds its CronJobs. */
    select: (resources, rules) => ({
      include: [match(...resources)],
      restore: { holds: [{ match: match(CRON_JOBS), merge: { spec: { suspend: true } } }], ...rules },
    }),
    /** Each Secret's password, by name. */
    passwords: (cluster) =>
      byName(cluster, `/api/v1/namespaces/${namespace}/secrets`, (one) => decoded(one, "password")),
    /** Whether each CronJob is suspended, by name. */
    suspended: (cluster) =>
      byName(cluster, `/apis/batch/v1/namespaces/${namespace}/cronjobs`, (one) => one.spec.suspend),
  };
}

export async function byName(cluster, path, read) {
  return Object.fromEntries((await cluster.list(path)).map((one) => [one.metadata.name, read(one)]));
}

/** A proxy that runs `act` once, and only then passes on the first request that `at` accepts, and any later one. */
export async function actingBefore(cluster, at, act) {
  let acting;
  return apiProxy(cluster, async (request) => {
    if (!acting && at(request)) acting = act();
    await acting;
  });
}

/** Accepts the request that takes the lock: the plan is made, and nothing has been written. */
export const takingLock =
  ({ stateNamespace }) =>
  ({ isWrite, path }) =>
    isWrite && leasePath(stateNamespace).startsWith(path);

/** Runs the command that a report printed. */
export function runUndo(work, cluster, { report }, ...flags) {
  const [, ...args] = report.undo.command.split(" ");
  return kubestow([...args, "-o", "json", ...flags], { cluster, cwd: work.cwd });
}
