// Pruning reads the whole cluster, and so does an undo. The last tests change what every user of a cluster sees.
import {
  admissionWebhook,
  apiProxy,
  codesOf,
  deployment,
  eventually,
  expectComplete,
  expectExit,
  expectFailure,
  freshCluster,
  interrupt,
  make,
  namespaceNamed,
  outcomes,
  recordOf,
  sharedClusters,
  unique,
  warningsOf,
  write,
  writesOf,
} from "../support/index.js";
import { actingBefore, CRON_JOBS, cronJob, password, runUndo, scene, takingLock } from "./support.js";

const RBAC = "rbac.authorization.k8s.io";
const { source: other } = sharedClusters();
let cluster;

beforeAll(async () => {
  cluster = await freshCluster();
});

async function isThere(object) {
  const live = await cluster.read(object);
  return live !== undefined && !live.metadata.deletionTimestamp;
}

/** A set's spec that takes a scene's Namespace, those named after it, and their Secrets. */
const withNeighbours = (namespace, restore?) => ({
  include: [
    { resources: ["namespaces"], names: [`${namespace}*`] },
    { resources: ["secrets"], namespaces: [`${namespace}*`] },
  ],
  restore,
});

describe("--prune", () => {
  // First, since it spends most of its time waiting.
  test.concurrent("reports an object that a finalizer keeps as still there", async () => {
    const { work, namespace, id, select, passwords } = await scene(cluster);
    await cluster.apply(password(namespace, "db", "a"));
    const archive = await work.archive(cluster, select(["secrets"]));
    const stuck = password(namespace, "stuck", "b", { finalizers: ["example.test/never"] });
    await cluster.apply([stuck, password(namespace, "extra", "c")]);

    const run = expectExit(await work.restore(cluster, archive, "--prune", "--yes"), 3);
    expect(outcomes(run.report.pruned)).toEqual({
      [id("secrets", "stuck")]: "failed",
      [id("secrets", "extra")]: "deleted",
    });
    expect([run.report.counts.deleted, warningsOf(run)]).toEqual([1, [`prune-failed ${id("secrets", "stuck")}`]]);
    expect(await passwords(cluster)).toEqual({ db: "a", stuck: "b" });
  });

  test.concurrent("keeps what is preserved after the plan, and the Namespace around it", async () => {
    const { work, namespace, id, passwords } = await scene(cluster);
    const doomed = namespaceNamed(`${namespace}-doomed`);
    const preserve = [{ resources: ["secrets"], labels: "keep=true" }];
    const archive = await work.archive(cluster, withNeighbours(namespace, { preserve }));
    await cluster.apply([doomed, password(namespace, "labelled", "a"), password(namespace, "extra", "b")]);

    const keep = { labels: { keep: "true" } };
    const late = password(doomed.metadata.name, "late", "c", keep);
    const proxy = await actingBefore(cluster, takingLock(work), () =>
      cluster.apply([late, password(namespace, "labelled", "a", keep)]),
    );
    const { report } = expectExit(await work.restore(proxy, archive, "--prune", "--yes"), 0);
    expect(outcomes(report.pruned)).toEqual({
      [`namespaces/${doomed.metadata.name}`]: "kept",
      [id("secrets", "labelled")]: "kept",
      [id("secrets", "extra")]: "deleted",
    });
    expect([await isThere(doomed), await isThere(late)]).toEqual([true, true]);
    expect(await passwords(cluster)).toEqual({ labelled: "a" });
  });

  test.concurrent("with an older archive is refused in a migrated source", async () => {
    const { work, namespace, id, select, suspended } = await scene(cluster, other);
    const set = select(["secrets", CRON_JOBS]);
    await cluster.apply(password(namespace, "db", "a"));
    const older = await work.archive(cluster, set);
    await cluster.apply(cronJob(namespace, "report"));
    expectComplete(await work.migrate(cluster, other, set));

    const run = await work.restore(cluster, older, "--prune", "--yes");
    expectFailure(run, 1, "migrated-source", id(CRON_JOBS, "report"));
    expect(await suspended(cluster)).toEqual({ report: true });
  });

  test.concurrent("keeps the user's own RoleBinding, so the holds are released and a rerun works", async () => {
    const { work, namespace, id, select, suspended } = await scene(cluster);
    await cluster.apply(cronJob(namespace, "report", { startingDeadlineSeconds: 1 }));
    const archive = await work.archive(cluster, select([CRON_JOBS, `rolebindings.${RBAC}`]));

    const user = await cluster.serviceAccount([{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }]);
    const { status } = await user.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {});
    const binding = (where, name, subject) =>
      make(`${RBAC}/v1`, "RoleBinding", where, name, {
        subjects: [{ apiGroup: RBAC, kind: "User", name: subject }],
        roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "cluster-admin" },
      });
    const [own, theirs] = [binding(namespace, "own", status.userInfo.username), binding(namespace, "theirs", "other")];
    await cluster.apply([binding(work.stateNamespace, "state", status.userInfo.username), theirs, own]);
    // The authorizer learns of the bindings a little later.
    const path = await cluster.pathOf(cronJob(namespace, "report"));
    await eventually(() => user.patch(path, { spec: { startingDeadlineSeconds: 2 } }));

    const { report } = expectComplete(await work.restore(user, archive, "--prune", "--yes"));
    expect(outcomes(report.pruned)).toEqual({
      [id(`rolebindings.${RBAC}`, "own")]: "kept",
      [id(`rolebindings.${RBAC}`, "theirs")]: "deleted",
    });
    expect([await isThere(own), await isThere(theirs)]).toEqual([true, false]);
    expect([await suspended(cluster), await recordOf(cluster, work.stateNamespace)]).toEqual([
      { report: false },
      undefined,
    ]);
    await cluster.patch(path, { spec: { startingDeadlineSeconds: 3 } });
    expect(expectComplete(await work.restore(user, archive, "--prune", "--yes")).report.counts.updated).toBe(1);
  });

  test.concurrent("promises no deletion in a dry run where an object is known to fail, and makes none", async () => {
    const { work, namespace, home, id, select, passwords } = await scene(cluster);
    await cluster.apply(password(namespace, "db", "archived"));
    const archive = await work.archive(cluster, select(["secrets"]));
    await cluster.apply([password(namespace, "db", "rotated"), password(namespace, "extra", "a")]);
    await (await admissionWebhook(cluster, () => "frozen")).install({ namespace, resources: ["secrets"] });

    for (const flag of ["--dry-run", "--yes"]) {
      const run = expectExit(await work.restore(cluster, archive, "--prune", flag), 3);
      expect(outcomes(run.report.objects)).toEqual({ [home]: "unchanged", [id("secrets", "db")]: "failed" });
      expect(outcomes(run.report.pruned)).toEqual({ [id("secrets", "extra")]: "kept" });
      expect([run.report.counts.deleted, codesOf(run)]).toEqual([0, expect.arrayContaining(["prune-skipped"])]);
    }
    expect(await passwords(cluster)).toEqual({ db: "rotated", extra: "a" });
  });

  test.concurrent("in the printed undo brings back what was rotated or created after the plan", async () => {
    const { work, namespace, select, passwords } = await scene(cluster);
    const secrets = ["rotated", "appeared", "absent"].map((name) => password(namespace, name, "archived"));
    await cluster.apply(secrets);
    const archive = await work.archive(cluster, select(["secrets"]));
    await cluster.apply(password(namespace, "rotated", "planned"));
    for (const one of secrets.slice(1)) await cluster.delete(await cluster.pathOf(one));

    const proxy = await actingBefore(cluster, takingLock(work), () =>
      cluster.apply([password(namespace, "rotated", "late"), password(namespace, "appeared", "late")]),
    );
    const run = expectComplete(await work.restore(proxy, archive, "--yes"));
    expect(run.report.counts).toMatchObject({ updated: 2, created: 1 });
    expect(await passwords(cluster)).toEqual({ rotated: "archived", appeared: "archived", absent: "archived" });

    expectComplete(await runUndo(work, cluster, run));
    expect(await passwords(cluster)).toEqual({ rotated: "late", appeared: "late" });
  });

  test.concurrent("in the printed undo brings back all 20 updates, after SIGTERM at the tenth and a rerun", async () => {
    const { work, namespace, select, passwords } = await scene(cluster);
    const all = (value) => Array.from({ length: 20 }, (_, index) => password(namespace, `s${index}`, value));
    const countOf = async (value) => Object.values(await passwords(cluster)).filter((one) => one === value).length;
    await cluster.apply(all("archived"));
    const archive = await work.archive(cluster, select(["secrets"]));
    await cluster.apply(all("live"));

    const proxy = await apiProxy(cluster);
    const isUpdate = write(/\/secrets\//, /"password"/);
    let updates = 0;
    const running = work.restore(proxy, archive, "--yes", "--concurrency", "1");
    const stopped = await interrupt(running, proxy, (request) => isUpdate(request) && ++updates === 10, {
      signal: "SIGTERM",
    });
    expectFailure(stopped, 143, "interrupted");
    expect([await countOf("archived"), stopped.report.undo.archive]).toEqual([10, expect.any(String)]);

    const rerun = expectComplete(await work.restore(cluster, archive, "--yes"));
    expect(await countOf("archived")).toBe(20);
    expectComplete(await runUndo(work, cluster, rerun));
    expect(await countOf("live")).toBe(20);
  });
});

describe("without --yes", () => {
  test.concurrent("a default Namespace that is in use is not relabelled", async () => {
    const { work } = await scene(cluster);
    const path = "/api/v1/namespaces/default";
    const label = (value) =>
      cluster.patch(path, { metadata: { labels: { "pod-security.kubernetes.io/enforce": value } } });
    await label("restricted");
    const archive = await work.archive(cluster, { include: [{ resources: ["namespaces"], names: ["default"] }] });
    const before = await label(null);
    const pod = () => ({ metadata: { name: unique("pod") }, spec: { containers: [{ name: "a", image: "a" }] } });
    await eventually(() => cluster.create(`${path}/pods`, pod()));

    expectFailure(await work.restore(cluster, archive), 2, "confirmation-needed");
    expect(await cluster.get(path)).toEqual(before);
    expect((await cluster.request("POST", `${path}/pods`, pod())).status).toBe(201);

    const agreed = expectComplete(await work.restore(cluster, archive, "--yes"));
    expect(outcomes(agreed.report.objects)).toEqual({ "namespaces/default": "updated" });
    expectComplete(await runUndo(work, cluster, agreed));
    expect((await cluster.get(path)).metadata.labels).toEqual(before.metadata.labels);
  });

  test.concurrent("a migration with the contexts swapped does not stop production's Rancher", async () => {
    const { work } = await scene(cluster, other);
    const rancher = deployment("cattle-system", "rancher", { replicas: 3 });
    await cluster.apply([namespaceNamed("cattle-system"), rancher]);
    // All that it would write is new to production, so only stopping Rancher needs consent.
    const namespace = await other.namespace("p");
    await other.apply(password(namespace, "db", "a"));

    const [from, to] = await Promise.all([apiProxy(other), apiProxy(cluster)]);
    expectFailure(await work.migrate(from, to, "rancher-full", "-n", namespace, "--yes"), 2, "product-missing");
    const run = await work.migrate(from, to, { extends: ["rancher-full"], product: [] }, "-n", namespace);
    expectFailure(run, 2, "confirmation-needed", "deployments.apps/cattle-system/rancher");
    expect([from, to].flatMap(writesOf)).toEqual([]);
    expect(await cluster.read(rancher)).toMatchObject({ metadata: { generation: 1 }, spec: { replicas: 3 } });
  });
});

describe("while an aggregated API is down", () => {
  /** Its Service does not exist, so the API server dials nothing. */
  async function breakApi(group) {
    const spec = { group, version: "v1", groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true };
    const service = { namespace: "default", name: "absent", port: 443 };
    await cluster.apply(
      make("apiregistration.k8s.io/v1", "APIService", undefined, `v1.${group}`, { spec: { ...spec, service } }),
    );
    const accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    await eventually(async () => {
      const { body } = await cluster.request("GET", "/apis", undefined, { accept });
      return body.items.find(({ metadata }) => metadata.name === group).versions[0].freshness === "Stale";
    });
  }

  test("--prune keeps a Namespace, whether the API went down after the plan or before", async () => {
    const { work, namespace } = await scene(cluster);
    const archive = await work.archive(cluster, withNeighbours(namespace));
    const extra = namespaceNamed(`${namespace}-extra`);
    const id = `namespaces/${extra.metadata.name}`;
    await cluster.apply(extra);

    const proxy = await actingBefore(cluster, takingLock(work), () => breakApi("store.example.test"));
    for (const through of [proxy, cluster]) {
      const run = expectExit(await work.restore(through, archive, "--prune", "--yes"), 3);
      expect(outcomes(run.report.pruned)).toEqual({ [id]: "kept" });
      expect(warningsOf(run)).toContain(`prune-skipped ${id}`);
      expect(await isThere(extra)).toBe(true);
    }
  });
});
