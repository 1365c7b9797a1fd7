import { apiProxy, crd, kubestow, scratch, sharedClusters, unique } from "../support/index.js";

const { source, target } = sharedClusters();
const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

async function desk(spec) {
  const set = { apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name: "test" }, spec };
  const cwd = scratch({ "set.json": JSON.stringify(set) });
  const recipient = (await kubestow(["keygen", "key.txt"], { cwd })).stdout.trim();
  const run = (cluster, ...args) => kubestow([...args, "-o", "json"], { cluster, cwd });
  return { run, backup: (cluster) => run(cluster, "backup", "--set", "./set.json", "-r", recipient) };
}

test("a set with crdLabels is incomplete while CRDs cannot be listed", async () => {
  const namespace = await source.namespace("unlisted");
  await source.apply([
    crd(`${unique("unlisted")}.test`, "Widget"),
    { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", namespace } },
  ]);
  const { backup } = await desk({
    include: [{ resources: ["configmaps"], namespaces: [namespace] }, { crdLabels: unique("move") }],
  });
  expect((await backup(source)).code).toBe(0);
  const refusing = await apiProxy(source, ({ path }) => (path === CRDS ? { status: 403, body: {} } : undefined));
  const { code, report } = await backup(refusing);
  expect([code, report.warnings.map(({ code }) => code)]).toEqual([3, ["crds-unreadable"]]);
});

test("the backup names just the objects whose create request the server refuses, to the byte", async () => {
  const namespace = await source.namespace("large");
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  const create = async (name, { a, b }) => {
    await source.create(path, { metadata: { name }, data: { a } });
    await source.patch(`${path}/${name}`, { data: { b } });
  };
  const control = "\x01".repeat(262_000);
  const frame = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "fits", namespace } };
  const room = 3 * 1024 * 1024 - JSON.stringify({ ...frame, data: { a: control, b: control } }).length;
  // The server's own JSON spends six bytes on each "<".
  await create("fits", { a: control, b: control + "<".repeat(room) });
  await create("over", { a: control, b: control + "<".repeat(room + 1) });

  const { run, backup } = await desk({ include: [{ resources: ["configmaps"], namespaces: [namespace] }] });
  const { code, report } = await backup(source);
  const id = `configmaps/${namespace}/over`;
  expect([code, report.warnings]).toMatchObject([3, [{ code: "too-large-to-restore", id }]]);
  const restored = await run(target, "restore", report.archive, "-i", "key.txt", "--yes");
  expect(restored.report.objects.filter(({ outcome }) => outcome === "failed")).toMatchObject([{ id }]);
  expect((await target.get(`${path}/fits`)).data.b).toHaveLength(control.length + room);
});
