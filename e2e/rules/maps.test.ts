import { parseAllDocuments } from "yaml";
import {
  apiProxy,
  crd,
  eventually,
  expectComplete,
  expectExit,
  expectFailure,
  make,
  ownedBy,
  resultOf,
  scope,
  sharedClusters,
  unique,
  workload,
  workspace,
  writesOf,
} from "../support/index.js";

const { source, target } = sharedClusters();
let work;
beforeAll(async () => {
  work = await workspace();
});

const writtenIn = ({ report }) => report.objects.filter(({ outcome }) => ["created", "updated"].includes(outcome));

test("workloads get the new registry and class with no new revision, and a claim binds to its volume", async () => {
  const shop = scope("maps");
  const [old, fast, disk] = [unique("old"), unique("fast"), unique("disk")];
  const pod = { containers: [{ name: "main", image: "nginx:1.27", args: ["a && b <c>"] }] };
  const spec = { accessModes: ["ReadWriteOnce"], storageClassName: old, resources: { requests: { storage: "1Gi" } } };
  const workloads = ["Deployment", "StatefulSet", "DaemonSet"].map((kind) =>
    workload(kind, shop.namespace, kind.toLowerCase(), { pod, replicas: 0 }),
  );
  Object.assign(workloads[1].spec, { serviceName: "none", volumeClaimTemplates: [{ metadata: { name: "d" }, spec }] });
  delete workloads[2].spec.replicas;
  const claim = shop.make("v1", "PersistentVolumeClaim", "data", { spec: { ...spec, volumeName: disk } });
  const volume = make("v1", "PersistentVolume", undefined, disk, {
    spec: { ...spec, resources: undefined, capacity: { storage: "1Gi" }, hostPath: { path: `/${disk}` } },
  });
  const storageClass = (name) =>
    make("storage.k8s.io/v1", "StorageClass", undefined, name, { provisioner: "example.test/none" });
  const password = shop.make("v1", "Secret", "db", { stringData: { password: "hunter2" } });
  await source.apply([shop.home, storageClass(old), volume, claim, password, ...workloads]);
  await target.apply([storageClass(fast)]);
  const revisionsIn = async (cluster) => {
    const lists = ["replicasets", "controllerrevisions"].map((kind) =>
      cluster.get(`/apis/apps/v1/namespaces/${shop.namespace}/${kind}`),
    );
    return (await Promise.all(lists)).flatMap(({ items }) => items.map(({ metadata }) => metadata.name));
  };
  const isBound = async (cluster) => (await cluster.read(claim)).status.phase === "Bound";
  await eventually(async () => (await revisionsIn(source)).length === 3 && isBound(source));
  const archive = await work.archive(source, shop.select("*.apps", "pvc", "secrets"));
  const flags = ["--map-registry", "docker.io=mirror.test/hub", "--map-storage-class", `${old}=${fast}`];

  const proxy = await apiProxy(target);
  const shown = await work.run(proxy, "restore", archive, "-i", work.identity, ...flags, "--dry-run", "--show-objects");
  expectExit(shown, 0);
  expect(writesOf(proxy)).toEqual([]);
  expect(shown.stdout).not.toMatch(/hunter2|aHVudGVy/);
  const bodies = parseAllDocuments(shown.stdout).map((document) => document.toJS());
  expect(bodies.find(({ kind }) => kind === "PersistentVolume").spec.storageClassName).toBe(fast);

  expectComplete(await work.restore(target, archive, ...flags, "--yes"));
  await eventually(() => isBound(target));
  for (const one of workloads) {
    await eventually(async () => {
      const { metadata, status } = await target.read(one);
      return status.observedGeneration === metadata.generation;
    });
    const { spec: stored } = await target.read(one);
    expect(stored.template.spec.containers[0].image).toBe("mirror.test/hub/library/nginx:1.27");
    expect(stored).toEqual(bodies.find(({ kind }) => kind === one.kind).spec);
  }
  expect(await revisionsIn(target)).toEqual(await revisionsIn(source));
  expect(await target.read(storageClass(old))).toBeUndefined();
  expect(writtenIn(await work.restore(target, archive, ...flags))).toEqual([]);
});

test("objects arrive at the target's version with their status, managers and owners", async () => {
  const shop = scope("versions");
  const [older, newer] = [crd(shop.group, "Widget"), crd(shop.group, "Widget")];
  const fields = (properties) => ({ type: "object", properties });
  const schema = fields({ spec: fields({ size: { type: "integer" } }), status: fields({ phase: { type: "string" } }) });
  const subresources = { status: {} };
  Object.assign(older.spec.versions[0], { subresources });
  Object.assign(newer.spec.versions[0], { name: "v2", subresources, schema: { openAPIV3Schema: schema } });
  const [good, lossy] = [{ size: 1 }, { size: 1, colour: "red" }].map((spec, at) =>
    shop.custom("Widget", `w${at}`, { spec }),
  );
  await source.apply([shop.home, older, good, lossy], { fieldManager: "installer" });
  await source.patch(`${await source.pathOf(good)}/status`, { status: { phase: "Up" } });
  const owned = shop.configMap("owned", ownedBy(await source.read(good)));
  await source.apply([owned]);
  await target.apply([newer]);
  const archive = await work.archive(source, shop.select(`*.${shop.group}`, "configmaps"));
  const idOf = (name) => shop.id(`widgets.${shop.group}`, name);
  const flags = ["--map-api-version", `${shop.group}/v1=${shop.group}/v2`];

  expect(resultOf(await work.restore(target, archive, "--dry-run"), idOf("w0")).reason).toContain(flags.join(" "));
  expectFailure(await work.restore(target, archive, flags[0], `${shop.group}/v1=${shop.group}/v3`), 2, "usage", "v3");
  for (const more of [["--dry-run"], []]) {
    const run = await work.restore(target, archive, ...flags, ...more);
    expectExit(run, 3);
    expect(resultOf(run, idOf("w1"))).toMatchObject({
      outcome: "failed",
      reason: expect.stringContaining("spec.colour"),
    });
    expect(resultOf(run, idOf("w0")).changes).toContainEqual({ path: "apiVersion", why: flags.join(" ") });
  }

  const apiVersion = `${shop.group}/v2`;
  const { metadata, status } = await target.read({ ...good, apiVersion });
  expect(status).toEqual({ phase: "Up" });
  const { managedFields } = (await source.read(good)).metadata;
  expect(metadata.managedFields).toEqual(managedFields.map((entry) => ({ ...entry, apiVersion })));
  expect((await target.read(owned)).metadata.ownerReferences).toMatchObject([{ apiVersion, uid: metadata.uid }]);
  expect((await target.read(newer)).spec.versions).toMatchObject([{ name: "v2" }]);
  expect(writtenIn(await work.restore(target, archive, ...flags))).toEqual([]);
});
