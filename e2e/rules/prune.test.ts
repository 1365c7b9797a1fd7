import {
  apiProxy,
  configMap,
  crd,
  deployment,
  eventually,
  freshCluster,
  mustRun,
  namespaceNamed,
  outcomes,
  ownedBy,
  scratch,
  secret,
  tool,
  unique,
  workload,
  workspace,
  writesOf,
} from "../support/index.js";

const FLUX = "kustomize.toolkit.fluxcd.io";
let cluster;
let work;

// Pruning reads the whole cluster, and the Rancher and Sylva sets name fixed namespaces.
beforeAll(async () => {
  [cluster, work] = await Promise.all([freshCluster(), workspace()]);
  await cluster.apply([
    crd(FLUX, "Kustomization"),
    crd("vault.banzaicloud.com", "Vault"),
    crd("metal.example.test", "Machine"),
  ]);
});

const kustomization = (namespace, name, spec) => ({
  apiVersion: `${FLUX}/v1`,
  kind: "Kustomization",
  metadata: { name, namespace },
  spec,
});
const managedBy = (namespace, name) => ({ labels: { [`${FLUX}/name`]: name, [`${FLUX}/namespace`]: namespace } });
const exists = async (object) => {
  const live = await cluster.read(object);
  return live !== undefined && !live.metadata.deletionTimestamp;
};

/** Deletes a Kustomization as Flux would: with its objects, unless it is told to leave them. */
async function deleteAsFlux(object, managed) {
  const { spec } = await cluster.read(object);
  const prunes = { Delete: true, WaitForTermination: true, Orphan: false }[spec.deletionPolicy] ?? spec.prune;
  for (const one of [object, ...(prunes ? managed : [])]) await cluster.delete(await cluster.pathOf(one));
}

test("--prune deletes extras by UID, and nothing that a guard covers", async () => {
  const prefix = unique("prune");
  const [ns, empty, inhabited] = ["main", "empty", "inhabited"].map((suffix) => `${prefix}-${suffix}`);
  await cluster.apply([namespaceNamed(ns), configMap(ns, "archived")]);
  const archive = await work.archive(cluster, {
    include: [
      { namespaces: [`${prefix}-*`], resources: ["cm", "machines"] },
      { resources: ["ns"], names: [`${prefix}-*`] },
    ],
    exclude: [{ names: ["excluded"] }],
    restore: {
      skip: [{ names: ["skipped"] }],
      preserve: [{ names: ["preserved"] }],
      neverPrune: [{ resources: ["machines"] }],
    },
  });
  const machine = await cluster.apply({
    apiVersion: "metal.example.test/v1",
    kind: "Machine",
    metadata: { name: "real", namespace: ns },
  });
  const owner = await cluster.apply(configMap(ns, "owner"));
  await cluster.apply([
    ...[namespaceNamed(empty), namespaceNamed(inhabited), configMap(empty, "extra"), secret(inhabited, "unselected")],
    ...["extra", "excluded", "skipped"].map((name) => configMap(ns, name, { data: { name } })),
    secret(ns, "preserved", ownedBy(owner)),
    configMap(ns, "part", ownedBy(machine)),
  ]);

  const proxy = await apiProxy(cluster);
  expect((await work.restore(proxy, archive)).report).not.toHaveProperty("pruned");
  expect((await work.restore(proxy, archive, "--prune")).report.error.code).toBe("confirmation-needed");
  const narrowed = await work.restore(proxy, archive, "--prune", "--dry-run", "--name", "{archived,extra}", "-n", ns);
  expect(outcomes(narrowed.report.pruned)).toEqual({ [`configmaps/${ns}/extra`]: "deleted" });
  expect(writesOf(proxy)).toEqual([]);

  const { uid } = (await cluster.read(configMap(ns, "extra"))).metadata;
  const { code, report } = await work.restore(proxy, archive, "--prune", "--yes");
  expect(code).toBe(0);
  expect(outcomes(report.pruned)).toEqual({
    [`configmaps/${ns}/extra`]: "deleted",
    [`configmaps/${empty}/extra`]: "deleted",
    [`namespaces/${empty}`]: "deleted",
    [`namespaces/${inhabited}`]: "kept",
    [`configmaps/${ns}/skipped`]: "kept",
    [`configmaps/${ns}/owner`]: "kept",
    [`configmaps/${ns}/part`]: "kept",
    [`machines.metal.example.test/${ns}/real`]: "kept",
  });
  expect(
    proxy.log.find(({ method, path }) => method === "DELETE" && path.endsWith(`${ns}/configmaps/extra`)).body,
  ).toContain(uid);
  expect(await exists(configMap(ns, "excluded"))).toBe(true);

  expect((await work.restore(cluster, report.undo.archive, "--id", `configmaps/${ns}/extra`)).code).toBe(0);
  expect((await cluster.read(configMap(ns, "extra"))).data).toEqual({ name: "extra" });
});

test.each([
  ["vault", { prune: true }, { prune: false }],
  [
    "hashicorp-vault",
    { prune: true, deletionPolicy: "WaitForTermination" },
    { prune: false, deletionPolicy: "Orphan" },
  ],
])("preserve keeps Vault through the removal of the Kustomization %s", async (name, spec, disarmed) => {
  const [unit, other] = [
    kustomization("sylva-system", name, spec),
    kustomization("sylva-system", "harbor", { prune: true }),
  ];
  await cluster.apply([namespaceNamed("sylva-system"), namespaceNamed("vault"), unit, other]);
  const vault = await cluster.apply({
    apiVersion: "vault.banzaicloud.com/v1",
    kind: "Vault",
    metadata: { name: "vault", namespace: "vault", ...managedBy("sylva-system", name) },
  });
  const objects = [
    vault,
    await cluster.apply(workload("StatefulSet", "vault", "vault", ownedBy(vault))),
    await cluster.apply(secret("vault", "vault-unseal-keys")),
  ];
  const preserve = (...args) => work.run(cluster, "preserve", "--set", "sylva", "-o", "json", ...args);

  expect(outcomes((await preserve("--dry-run")).report.objects)).toEqual({
    [`kustomizations.${FLUX}/sylva-system/${name}`]: "updated",
  });
  expect((await cluster.read(unit)).spec).toEqual(spec);
  expect((await preserve()).code).toBe(0);
  expect([(await cluster.read(unit)).spec, (await cluster.read(other)).spec]).toEqual([disarmed, { prune: true }]);

  await deleteAsFlux(unit, [vault]);
  for (const object of objects) expect((await cluster.read(object))?.metadata.uid).toBe(object.metadata.uid);
});

test("a failed Rancher upgrade is rolled back in place", async () => {
  const setting = (name, value) => ({
    apiVersion: "management.cattle.io/v3",
    kind: "Setting",
    metadata: { name },
    value,
  });
  const definition = crd("management.cattle.io", "Setting", { scope: "Cluster" });
  definition.spec.versions[0].name = "v3";
  const rancher = deployment("cattle-system", "rancher", {
    pod: {
      containers: [{ name: "main", image: "example.test/rancher:{{ .Values.tag }}" }],
    },
  });
  const chart = scratch({
    "Chart.yaml": "apiVersion: v2\nname: rancher\nversion: 1.0.0\n",
    "templates/rancher.yaml": JSON.stringify(rancher),
  });
  const helm = async (...args) =>
    mustRun(await tool("helm"), [...args, "-n", "cattle-system", "--kubeconfig", cluster.kubeconfig], {
      env: { HOME: chart },
    });
  const state = async () => {
    const { spec } = await cluster.read(rancher);
    return [spec.replicas, spec.template.spec.containers[0].image];
  };
  await cluster.apply([definition, namespaceNamed("cattle-system")]);
  await cluster.apply(setting("server-version", "old"));
  await helm("install", "rancher", chart, "--set", "tag=old");
  const archive = await work.archive(cluster, "rancher-full");
  await helm("upgrade", "rancher", chart, "--set", "tag=new");
  await cluster.apply([setting("server-version", "new"), setting("added-by-upgrade", "x")]);

  expect(await work.restore(cluster, archive, "--prune", "--keep-held", "--yes")).toMatchObject({ code: 0 });
  expect((await cluster.read(setting("server-version"))).value).toBe("old");
  await eventually(async () => !(await exists(setting("added-by-upgrade"))));
  expect(await state()).toEqual([0, "example.test/rancher:new"]);

  await helm("rollback", "rancher", "1");
  expect((await work.release(cluster)).code).toBe(0);
  expect(await state()).toEqual([1, "example.test/rancher:old"]);
  await helm("upgrade", "rancher", chart, "--set", "tag=fixed");
});
