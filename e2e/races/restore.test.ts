// A restore while something else writes. What prunes, or undoes, is in whole-cluster.test.ts.
import {
  admissionWebhook,
  apiProxy,
  connect,
  decoded,
  deployment,
  eventually,
  expectComplete,
  expectExit,
  expectFailure,
  make,
  namespaceNamed,
  outcomes,
  secret,
  sharedClusters,
  unique,
  warningsOf,
  workspace,
  writesOf,
} from "../support/index.js";
import { actingBefore, byName, CRON_JOBS, cronJob, password, scene, takingLock } from "./support.js";

const { source, target } = sharedClusters();

test.concurrent("without --yes, a Secret that appears after the plan stays, and fails by name", async () => {
  const { work, namespace, home, id, select, passwords } = await scene(source, target);
  await source.apply([password(namespace, "db", "archived"), password(namespace, "other", "archived")]);
  const archive = await work.archive(source, select(["secrets"]));

  const proxy = await actingBefore(target, takingLock(work), () => target.apply(password(namespace, "db", "theirs")));
  const { report } = expectExit(await work.restore(proxy, archive), 3);
  expect(outcomes(report.objects)).toEqual({
    [home]: "unchanged",
    [id("secrets", "db")]: "failed",
    [id("secrets", "other")]: "created",
  });
  expect(await passwords(target)).toEqual({ db: "theirs", other: "archived" });
});

test.concurrent("another cluster refuses an undo, also without --prune", async () => {
  const { work, namespace, select, passwords } = await scene(source, target);
  await source.apply(password(namespace, "db", "source"));
  await target.apply(password(namespace, "db", "target"));
  const archive = await work.archive(source, select(["secrets"]));
  const { undo } = expectComplete(await work.restore(target, archive, "--yes")).report;

  const proxy = await apiProxy(source);
  expectFailure(await work.restore(proxy, undo.archive, "--yes"), 2, "wrong-cluster");
  expect(writesOf(proxy)).toEqual([]);
  expect(await passwords(source)).toEqual({ db: "source" });
});

test.concurrent("a backup of held objects has their true values, or is incomplete without the record", async () => {
  const { work, namespace, id, select, suspended } = await scene(source, target);
  await source.apply(cronJob(namespace, "report"));
  const set = select([CRON_JOBS]);
  expectComplete(await work.restore(target, await work.archive(source, set), "--keep-held"));
  expect(await suspended(target)).toEqual({ report: true });

  const rules = [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }];
  const confined = await target.serviceAccount(rules, { namespace });
  const blind = await work.backup(confined, set, "-n", namespace, "--cluster-id", "confined");
  expect(warningsOf(expectExit(blind, 3))).toContain(`held-values-unknown ${id(CRON_JOBS, "report")}`);

  await source.delete(await source.pathOf(cronJob(namespace, "report")));
  expectComplete(await work.restore(source, await work.archive(target, set)));
  expect(await suspended(source)).toEqual({ report: false });
});

test.concurrent("a tolerated denial is skipped in the dry run and the real run, and lets migrate start", async () => {
  const { work, namespace, home, match, id, select, passwords } = await scene(source, target);
  await source.apply([password(namespace, "guarded", "source"), password(namespace, "other", "source")]);
  await target.apply(password(namespace, "guarded", "target"));
  const hook = await admissionWebhook(target, ({ name }) => (name === "guarded" ? "immutable" : undefined));
  const { metadata } = await hook.install({ namespace, resources: ["secrets"] });
  const set = select(["secrets"], { tolerateDenials: [{ match: match("secrets"), webhook: metadata.name }] });

  const expected = { [home]: "unchanged", [id("secrets", "guarded")]: "skipped", [id("secrets", "other")]: "created" };
  for (const flag of ["--dry-run", "--yes"])
    expect(outcomes(expectComplete(await work.migrate(source, target, set, flag)).report.objects)).toEqual(expected);
  expect(await passwords(target)).toEqual({ guarded: "target", other: "source" });
});

// The plan knows of the first failure; the second comes as a surprise.
test.concurrent.each(["before", "after"])(
  "a ReplicaSet is blocked with its Deployment, whose webhook goes down %s the plan",
  async (when) => {
    const { work, namespace, id } = await scene(source, target);
    const web = (image) =>
      deployment(namespace, "web", { replicas: 3, pod: { containers: [{ name: "main", image }] } });
    const replicaSets = (cluster) =>
      byName(cluster, `/apis/apps/v1/namespaces/${namespace}/replicasets`, (one) => one.status.replicas);
    await Promise.all([source.apply(web("web:1")), target.apply(web("web:2"))]);
    for (const cluster of [source, target])
      await eventually(async () => expect(Object.values(await replicaSets(cluster))).toEqual([3]));
    const [[old], before] = [Object.keys(await replicaSets(source)), await replicaSets(target)];
    const archive = await work.archive(source, "cluster", "-n", namespace);

    // Its Service does not exist, so the API server dials nothing.
    const down = { namespace, resources: ["deployments"], clientConfig: { service: { namespace, name: "absent" } } };
    const hook = await admissionWebhook(target);
    if (when === "before") await hook.install(down);
    const proxy = await actingBefore(target, takingLock(work), async () => when === "after" && hook.install(down));
    const { report } = expectExit(await work.restore(proxy, archive, "--yes"), 3);
    expect(outcomes(report.objects)).toMatchObject({
      [id("deployments.apps", "web")]: "failed",
      [id("replicasets.apps", old)]: "blocked",
    });
    expect(await replicaSets(target)).toEqual(before);
    const images = await byName(target, `/api/v1/namespaces/${namespace}/pods`, ({ spec }) => spec.containers[0].image);
    expect(Object.values(images)).toEqual(Array(3).fill("web:2"));
  },
);

test.concurrent("the token of a default account survives a target that is slow to make the account", async () => {
  const work = await workspace({ ownLockIn: [source, target] });
  const namespace = unique("p");
  const token = secret(namespace, "default-token", {
    type: "kubernetes.io/service-account-token",
    annotations: { "kubernetes.io/service-account.name": "default" },
  });
  await source.apply([namespaceNamed(namespace), make("v1", "ServiceAccount", namespace, "default"), token]);
  const archive = await work.archive(source, { extends: ["rancher-full"], product: [] }, "-n", namespace);

  // As among hundreds of new Namespaces: the controller's turn comes only after the restore has ended.
  // Unlike kubestow, it names no field manager.
  const hook = await admissionWebhook(target, ({ options }) => (options.fieldManager ? undefined : "not yet"));
  await hook.install({ namespace, resources: ["serviceaccounts"] });
  const { report } = expectComplete(await work.restore(target, archive));
  expect(outcomes(report.objects)[`secrets/${namespace}/default-token`]).toBe("created");

  const issued = await eventually(async () => decoded(await target.read(token), "token") || false);
  const { status } = await connect({ ...target, token: issued }).create(
    "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    {},
  );
  expect(status.userInfo.username).toBe(`system:serviceaccount:${namespace}:default`);
});
