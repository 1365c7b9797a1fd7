import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  crd,
  deployment,
  eventually,
  expectComplete,
  expectExit,
  make,
  mustRun,
  scope,
  scratch,
  sharedClusters,
  tool,
  warned,
  workspace,
} from "../support/index.js";

const { source, target } = sharedClusters();
const RBAC = "rbac.authorization.k8s.io";

function operator(prefix) {
  const app = scope(prefix);
  const name = app.namespace;
  const inside = [
    app.make("v1", "ServiceAccount", "op"),
    deployment(name, "op", { pod: { serviceAccountName: "op", priorityClassName: name } }),
  ];
  const outside = [
    make("scheduling.k8s.io/v1", "PriorityClass", undefined, name, { value: 1000 }),
    make(`${RBAC}/v1`, "ClusterRole", undefined, name, {
      rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["list"] }],
    }),
    make(`${RBAC}/v1`, "ClusterRoleBinding", undefined, name, {
      roleRef: { apiGroup: RBAC, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name: "op", namespace: name }],
    }),
  ];
  const ids = [
    `clusterrolebindings.${RBAC}/${name}`,
    `clusterroles.${RBAC}/${name}`,
    `priorityclasses.scheduling.k8s.io/${name}`,
  ];
  return { app, name, objects: [...outside, ...inside], ids };
}

const idsOf = (list) => list.map(({ id }) => id).sort();
const hasPod = async (name) => (await target.get(`/api/v1/namespaces/${name}/pods`)).items.length > 0;

test("an operator is named as lacking without --whole, and with it has pods and rights, and no neighbour", async () => {
  const [op, other, work] = [operator("op"), operator("other"), await workspace()];
  await source.apply([op.app.home, other.app.home, ...op.objects, ...other.objects]);
  const archive = await work.archive(source, "cluster", "-n", op.name, "-n", other.name);
  const partial = expectExit(await work.restore(target, archive, "-n", op.name, "--dry-run"), 3);
  expect(idsOf(warned(partial, "needs-missing"))).toEqual(op.ids);

  const whole = await work.restore(target, archive, "-n", op.name, "--whole");
  expectComplete(whole);
  expect(idsOf(whole.report.objects).filter((id) => id.includes(other.name))).toEqual([]);
  await eventually(() => hasPod(op.name));
  const as = `--as=system:serviceaccount:${op.name}:op`;
  expect((await target.kubectl("auth", "can-i", "list", "pods", "-A", as)).trim()).toBe("yes");
});

test("--release brings a release with its chart's CRDs and without its neighbour, and Helm can upgrade it", async () => {
  const [op, work] = [operator("chart"), await workspace()];
  const definition = crd(`${op.name}.example.test`, "Widget");
  const chart = scratch({ "Chart.yaml": "{ apiVersion: v2, name: op, version: 1.0.0 }" });
  for (const [folder, objects] of Object.entries({ templates: op.objects, crds: [definition] })) {
    mkdirSync(join(chart, folder));
    for (const one of objects) writeFileSync(join(chart, folder, `${one.kind}.yaml`), JSON.stringify(one));
  }
  const helm = async (cluster, ...args) => mustRun(await tool("helm"), [...args, "-n", op.name], { cluster });
  await source.apply([op.app.home, op.app.configMap("neighbour")]);
  await helm(source, "install", "op", chart);

  const release = ["--release", `${op.name}/op`];
  const narrow = await work.run(
    undefined,
    "inspect",
    await work.archive(source, "cluster", ...release),
    "-i",
    "key.txt",
    "-o",
    "json",
  );
  const restored = await work.restore(target, await work.archive(source, "cluster", "-n", op.name), ...release);
  expectComplete(restored);
  const ids = idsOf(restored.report.objects);
  expect(ids).toEqual(
    expect.arrayContaining([...op.ids, `customresourcedefinitions.apiextensions.k8s.io/${definition.metadata.name}`]),
  );
  expect(ids).not.toContain(`configmaps/${op.name}/neighbour`);
  expect(idsOf(narrow.report.objects)).toEqual(ids);
  await helm(target, "upgrade", "op", chart);
});

test("a namespace that was being deleted comes back only with --include-deleting", async () => {
  const [shop, work] = [scope("going"), await workspace()];
  const kept = shop.configMap("kept");
  kept.metadata.finalizers = ["example.test/keep"];
  await source.apply([shop.home, kept]);
  await source.kubectl("delete", "namespace", shop.namespace, "--wait=false");
  await eventually(async () => (await source.read(kept)).metadata.deletionTimestamp);
  const archive = await work.archive(source, "cluster", "-n", shop.namespace);
  expect(warned(expectExit(await work.restore(target, archive), 3), "all-being-deleted")).toHaveLength(1);
  expectComplete(await work.restore(target, archive, "--include-deleting"));
  expect((await target.read(shop.home)).status.phase).toBe("Active");
  expect((await target.read(kept)).metadata.deletionTimestamp).toBeUndefined();
});
