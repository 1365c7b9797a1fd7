import { join } from "node:path";
import {
  crd,
  eventually,
  expectComplete,
  mustRun,
  scope,
  scratch,
  sharedClusters,
  tool,
  workspace,
} from "../support/index.js";

const { source, target } = sharedClusters();

const CHART = {
  "Chart.yaml": "{ apiVersion: v2, name: shop, version: 1.0.0 }",
  "templates/all.yaml": `
apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data: {{ toJson .Values.data }}
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec: { selector: { app: web }, ports: [{ port: 80 }] }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: web, image: "web:{{ .Values.tag }}" }] }
`,
};

test.concurrent("Helm upgrades and rolls back a release in the target as if it had been installed there", async () => {
  const [s, work] = [scope("helm"), await workspace({ ownLockIn: [target] })];
  const [program, chart, home] = [await tool("helm"), scratch(CHART), scratch()];
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  const helm = async (cluster, ...args) =>
    (await mustRun(program, [...args, "-n", s.namespace], { cluster, env })).stdout;
  const state = async () => [
    (await target.read(s.configMap("settings"))).data,
    (await target.read(s.make("apps/v1", "Deployment", "web"))).spec.template.spec.containers[0].image,
  ];
  await helm(source, "install", "shop", chart, "--create-namespace", "--set", "tag=1,data.a=one");
  await helm(source, "upgrade", "shop", chart, "--set", "tag=2,data.a=two,data.b=two");
  const archive = await work.archive(
    source,
    s.select("configmaps", "services", "deployments.apps", "replicasets.apps"),
  );
  expectComplete(await work.restore(target, archive));

  expect(JSON.parse(await helm(target, "list", "-o", "json"))).toMatchObject([
    { name: "shop", revision: "2", status: "deployed" },
  ]);
  await helm(target, "upgrade", "shop", chart, "--set", "tag=3,data.a=three");
  expect(await state()).toEqual([{ a: "three" }, "web:3"]);
  await helm(target, "rollback", "shop", "2");
  expect(await state()).toEqual([{ a: "two", b: "two" }, "web:2"]);
  await helm(target, "rollback", "shop", "1");
  expect(await state()).toEqual([{ a: "one" }, "web:1"]);
});

test.concurrent("each manager carries on with the fields that it owned, after a create and after an update", async () => {
  const [s, work] = [scope("managers"), await workspace({ ownLockIn: [target] })];
  const apply = (cluster, object, ...flags) =>
    cluster.kubectl("apply", ...flags, "-f", join(scratch({ "a.json": JSON.stringify(object) }), "a.json"));
  const as = (manager) => ["--server-side", `--field-manager=${manager}`];
  const settings = (name, data) => s.configMap(name, { data });
  const widget = (spec) => s.custom("Widget", "a", { spec });
  await source.apply([s.home, crd(s.group, "Widget")]);
  for (const name of ["new", "existing"]) {
    await apply(source, settings(name, { a: "1", b: "1" }), ...as("flux"));
    await source.apply(settings(name, { c: "1" }), { fieldManager: "operator" });
  }
  await apply(source, settings("classic", { a: "1", b: "1" }));
  await apply(source, widget({ a: 1, b: 1 }), ...as("flux"));
  await source.patch(`${await source.pathOf(widget({}))}/status?fieldManager=operator`, { status: { ready: true } });
  await target.apply([s.home, settings("existing", { a: "0", stray: "0" })]);
  const archive = await work.archive(source, s.select("configmaps", `*.${s.group}`));
  expectComplete(await work.restore(target, archive, "--yes"));

  const metadataOf = async (cluster, object) => {
    const { labels, annotations, managedFields } = (await cluster.read(object)).metadata;
    const managers = managedFields.map(({ time: _, ...entry }) => entry);
    return { labels, annotations, managers: managers.sort((a, b) => a.manager.localeCompare(b.manager)) };
  };
  for (const object of [settings("new", {}), settings("existing", {}), settings("classic", {}), widget({})])
    expect(await metadataOf(target, object)).toEqual(await metadataOf(source, object));

  for (const name of ["new", "existing"]) {
    await apply(target, settings(name, { a: "2" }), ...as("flux"));
    expect((await target.read(settings(name, {}))).data).toEqual({ a: "2", c: "1" });
  }
  await expect(apply(target, settings("new", { c: "2" }), ...as("flux"))).rejects.toThrow('conflict with "operator"');
  await apply(target, settings("classic", { a: "2" }));
  expect((await target.read(settings("classic", {}))).data).toEqual({ a: "2" });
  await eventually(() => apply(target, widget({ a: 2 }), ...as("flux")));
  expect((await target.read(widget({}))).spec).toEqual({ a: 2 });
});
