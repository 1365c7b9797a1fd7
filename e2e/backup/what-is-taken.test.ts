import {
  codesOf,
  eventually,
  expectComplete,
  expectFailure,
  make,
  namespaceNamed,
  scope,
  sharedClusters,
  unique,
  unpackedBackup,
  workload,
  workspace,
} from "../support/index.js";

const { source, target } = sharedClusters();

const claimSpec = (storageClassName) => ({
  accessModes: ["ReadWriteOnce"],
  storageClassName,
  resources: { requests: { storage: "1Gi" } },
});

test("a StatefulSet brings its claims and their class, which a confined account does without", async () => {
  const [shop, work, fast] = [scope("claims"), await workspace(), unique("fast")];
  const set = workload("StatefulSet", shop.namespace, "db", { replicas: 0, labels: { backup: "yes" } });
  set.spec.volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claimSpec(fast) }];
  await source.apply([
    ...[shop.home, set, shop.make("v1", "PersistentVolumeClaim", "data-db-3", { spec: claimSpec(fast) })],
    make("storage.k8s.io/v1", "StorageClass", undefined, fast, { provisioner: "disks.example.test" }),
  ]);
  const spec = { include: [{ resources: ["statefulsets"], namespaces: [shop.namespace], labels: "backup=yes" }] };
  const { report } = expectComplete(await work.restore(target, await work.archive(source, spec), "--yes"));
  expect(report.objects.map(({ id }) => id)).toEqual(
    expect.arrayContaining([shop.id("persistentvolumeclaims", "data-db-3"), `storageclasses.storage.k8s.io/${fast}`]),
  );

  const rules = [{ apiGroups: ["", "apps"], resources: ["*"], verbs: ["get", "list"] }];
  const confined = await source.serviceAccount(rules, { namespace: shop.namespace });
  const run = expectComplete(await work.backup(confined, spec, "--cluster-id", "confined", "--strict"));
  expect(codesOf(run)).toContain("reference-forbidden");
});

test("a bare pod and the claim of its ephemeral volume, which each lead to the other, are restored", async () => {
  const [shop, work] = [scope("ephemeral"), await workspace()];
  const volumes = [{ name: "tmp", ephemeral: { volumeClaimTemplate: { spec: claimSpec("") } } }];
  const spec = { containers: [{ name: "main", image: "example.test/main" }], volumes };
  await source.apply([
    shop.home,
    shop.make("v1", "ServiceAccount", "default"),
    shop.make("v1", "Pod", "job", { spec }),
  ]);
  const path = `/api/v1/namespaces/${shop.namespace}`;
  await eventually(async () => Boolean(await source.find(`${path}/persistentvolumeclaims/job-tmp`)));

  expectComplete(await work.restore(target, await work.archive(source, shop.select("pods")), "--yes"));
  const [pod, claim] = await Promise.all(
    ["pods/job", "persistentvolumeclaims/job-tmp"].map((one) => target.get(`${path}/${one}`)),
  );
  expect(claim.metadata.ownerReferences).toMatchObject([{ uid: pod.metadata.uid }]);
});

test("labels on Namespaces and the --exclude-* flags choose what is taken", async () => {
  const [team, [shop, blog, docs]] = [unique("team"), ["shop", "blog", "docs"].map((name) => scope(name))];
  await source.apply(
    [shop, blog, docs].flatMap((one) => [
      namespaceNamed(one.namespace, { labels: { team, backup: one === blog ? "no" : "yes" } }),
      ...["page", "tmp-1"].map((name) => one.configMap(name)),
    ]),
  );
  const spec = {
    include: [{ resources: ["configmaps"], namespaceLabels: `team=${team}` }],
    exclude: [{ resources: ["namespaces"], labels: "backup=no" }],
  };
  const flags = ["--exclude-namespace", docs.namespace, "--exclude-name", "{tmp,kube}-*"];
  const { code, ids } = await unpackedBackup(source, spec, flags);
  expect([code, ids]).toEqual([0, [shop.id("configmaps", "page"), `namespaces/${shop.namespace}`]]);

  const blind = await source.serviceAccount([{ apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list"] }]);
  expectFailure(await (await workspace()).backup(blind, spec, "--cluster-id", "blind"), 1, "namespace-unread");
});
