import {
  admissionWebhook,
  apiProxy,
  changedPaths,
  configMap,
  crd,
  eventually,
  expectComplete,
  loadScene,
  namespaceNamed,
  ownedInScene,
  resultOf,
  scope,
  sharedClusters,
  warned,
  workspace,
  writesOf,
} from "../support/index.js";

const { source, target } = sharedClusters();
const uidIn = async (cluster, object) => (await cluster.read(object)).metadata.uid;
const ownersIn = async (cluster, object) => (await cluster.read(object)).metadata.ownerReferences;

test.concurrent("owner links and copied UIDs move to the target's objects, and no stale UID is sent", async () => {
  const [s, work] = [scope("owners"), await workspace({ ownLockIn: [target] })];
  const [mother, father, outside, gone, skipped] = ["mother", "father", "outside", "gone", "skipped"].map((name) =>
    s.configMap(name),
  );
  const twoOwners = s.configMap("two-owners");
  const adopted = s.configMap("adopted", ownedInScene(outside));
  const orphan = s.configMap("orphan", ownedInScene(gone, mother, skipped));
  const [yin, yang] = [
    s.configMap("yin", ownedInScene(s.configMap("yang"))),
    s.configMap("yang", ownedInScene(s.configMap("yin"))),
  ];
  const ofNamespace = s.configMap("of-namespace", ownedInScene(s.home));
  await loadScene(source, [s.home, mother, father, outside, gone, skipped, adopted, orphan, yin, yang, ofNamespace]);
  const link = async (cluster, owner, flags = {}) => {
    const { apiVersion, kind, metadata } = await cluster.read(owner);
    return { apiVersion, kind, name: metadata.name, uid: metadata.uid, ...flags };
  };
  const bothParents = async (cluster) => [
    await link(cluster, mother, { controller: true, blockOwnerDeletion: true }),
    await link(cluster, father, { controller: false }),
  ];
  await source.apply(s.configMap("two-owners", { ownerReferences: await bothParents(source) }));
  const oldUid = await uidIn(source, mother);
  const copier = s.configMap("copier", { labels: { known: oldUid }, data: { other: `of ${oldUid}` } });
  await source.apply(copier);
  await target.apply([s.home, outside]);

  const archive = await work.archive(source, {
    ...s.select("configmaps"),
    exclude: [{ names: ["outside", "gone"] }],
    restore: {
      skip: [{ names: ["skipped"] }],
      uids: [{ match: { resources: ["configmaps"] }, path: "metadata.labels.known" }],
    },
  });
  const proxy = await apiProxy(target);
  const run = await work.restore(proxy, archive);
  expectComplete(run);
  await target.awaitGarbageCollector(s.configMap("sample"));

  expect(await ownersIn(target, twoOwners)).toEqual(await bothParents(target));
  const links = [
    [adopted, outside],
    [orphan, mother],
    [yin, yang],
    [yang, yin],
    [ofNamespace, s.home],
  ];
  for (const [child, owner] of links) expect(await ownersIn(target, child)).toEqual([await link(target, owner)]);
  expect(warned(run, "owner-missing").map(({ message }) => message)).toEqual([
    expect.stringMatching(/orphan .*\/gone\b/),
    expect.stringMatching(/orphan .*\/skipped\b/),
  ]);
  expect(changedPaths(resultOf(run, s.id("configmaps", "orphan")))).toEqual([
    "metadata.ownerReferences[0]",
    "metadata.ownerReferences[2]",
  ]);

  expect(await target.read(copier)).toMatchObject({
    metadata: { labels: { known: await uidIn(target, mother) } },
    data: { other: `of ${oldUid}` },
  });
  expect(changedPaths(resultOf(run, s.id("configmaps", "copier")))).toEqual(["metadata.labels.known"]);
  expect(warned(run, "stale-uid")).toMatchObject([{ message: expect.stringContaining("data.other") }]);

  const sent = proxy.log
    .filter(({ body }) => !body.includes('"copier"') && !body.includes("f:other"))
    .map(({ body }) => body)
    .join();
  for (const owner of [mother, father, outside, gone, skipped, yin, yang, s.home])
    expect(sent).not.toContain(await uidIn(source, owner));

  proxy.log.length = 0;
  expectComplete(await work.restore(proxy, archive));
  expect(writesOf(proxy)).toEqual([]);
});

test.concurrent("a failure blocks only what depends on it, and nothing is deleted to make room", async () => {
  const [s, work] = [scope("blocked"), await workspace({ ownLockIn: [target] })];
  const owner = s.configMap("owner");
  const child = s.configMap("child", ownedInScene(owner));
  const frozen = (value) => s.configMap("frozen", { immutable: true, data: { value } });
  const secret = (type) => s.make("v1", "Secret", "typed", { type, stringData: { password: "hunter2-hunter2" } });
  const grandchild = s.configMap("grandchild", ownedInScene(child));
  await loadScene(source, [s.home, owner, child, grandchild, s.configMap("unrelated"), frozen("old"), secret("a/b")]);
  const [, before] = await target.apply([s.home, frozen("new"), secret("Opaque")]);
  const webhook = await admissionWebhook(target, ({ name }) => (name === "owner" ? "no owners here" : undefined));
  const configuration = await webhook.install({ namespace: s.namespace });

  const archive = await work.archive(source, s.select("configmaps", "secrets"));
  const run = await work.restore(target, archive, "--yes");
  expect(run.code).toBe(3);
  const result = (outcome, text) => ({ outcome, reason: expect.stringMatching(text) });
  expect(resultOf(run, s.id("configmaps", "owner"))).toMatchObject(
    result("failed", `${configuration.metadata.name}.*no owners here`),
  );
  expect(resultOf(run, s.id("configmaps", "child"))).toMatchObject(
    result("blocked", `configmaps/${s.namespace}/owner`),
  );
  expect(resultOf(run, s.id("configmaps", "grandchild"))).toMatchObject(
    result("blocked", `configmaps/${s.namespace}/child`),
  );
  expect(resultOf(run, s.id("configmaps", "unrelated")).outcome).toBe("created");
  expect(resultOf(run, s.id("configmaps", "frozen"))).toMatchObject(result("failed", "data: .*immutable"));
  expect(resultOf(run, s.id("secrets", "typed"))).toMatchObject(result("failed", "type: .*immutable"));
  expect(run.stdout + run.stderr).not.toMatch(/hunter2|aHVudGVy/);
  expect(await target.read(child)).toBeUndefined();
  expect(await target.read(before)).toEqual(before);
  expect(webhook.requests.filter(({ name }) => name === "owner").length).toBeLessThan(10);
});

test.concurrent("status comes back, with its generations rebased, unless the target has written its own", async () => {
  const [s, work] = [scope("status"), await workspace({ ownLockIn: [target] })];
  const schema = { type: "object", required: ["status"], "x-kubernetes-preserve-unknown-fields": true };
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: schema } }];
  const definitions = [crd(s.group, "Host"), crd(s.group, "Plain", { versions })];
  const host = (name, status, size = 1) => s.custom("Host", name, { spec: { size }, status });
  const observing = (observedGeneration) => ({
    observedGeneration,
    conditions: [{ type: "Ready", observedGeneration }],
  });
  const plain = s.custom("Plain", "plain", { status: { phase: "Done" } });
  await source.apply([s.home, ...definitions]);
  for (let size = 2; size <= 7; size++)
    await source.apply(["current", "behind"].map((name) => host(name, undefined, size)));
  const hosts = ["taken-over", "bare", "changed"].map((name) => host(name, { by: "source" }));
  await loadScene(source, [plain, host("current", observing(7)), host("behind", observing(6)), ...hosts]);
  const own = { by: "target" };
  await loadScene(target, [s.home, definitions[0], host("taken-over", own), host("bare"), host("changed", own, 2)]);

  const archive = await work.archive(source, s.select(`*.${s.group}`));
  const run = await work.restore(target, archive, "--yes");
  expectComplete(run);
  const live = await target.list(`/apis/${s.group}/v1/namespaces/${s.namespace}/hosts`);
  expect(Object.fromEntries(live.map(({ metadata, status }) => [metadata.name, status]))).toEqual({
    current: observing(1),
    // Some schemas refuse a 0.
    behind: observing(undefined),
    "taken-over": own,
    bare: { by: "source" },
    changed: { by: "source" },
  });
  expect(changedPaths(resultOf(run, s.id(`hosts.${s.group}`, "current")))).toEqual([
    "status.conditions[0].observedGeneration",
    "status.observedGeneration",
  ]);
  expect(resultOf(run, s.id(`hosts.${s.group}`, "taken-over")).outcome).toBe("unchanged");
  expect((await target.read(plain)).status).toEqual({ phase: "Done" });
});

test.concurrent("a Terminating namespace is waited for, within bounds, and keeps its finalizers", async () => {
  const [s, work] = [scope("dying"), await workspace({ ownLockIn: [target] })];
  const [stuck, slow, sound] = ["stuck", "slow", "sound"].map((name) => `${s.namespace}-${name}`);

  const inside = (namespace, name = "a") => configMap(namespace, name);
  await source.apply([stuck, slow, sound].flatMap((name) => [namespaceNamed(name), inside(name), inside(name, "b")]));
  for (const name of [stuck, slow]) {
    await target.apply(namespaceNamed(name, { finalizers: ["example.test/wait"] }));
    await target.delete(`/api/v1/namespaces/${name}`);
  }
  const archive = await work.archive(source, {
    include: [{ resources: ["configmaps"], namespaces: [stuck, slow, sound] }],
  });
  await eventually(async () => !(await target.read(namespaceNamed(slow))).spec.finalizers);

  // One of them goes, but only once the restore has met it.
  const proxy = await apiProxy(target, async ({ method, path, body }, forward) => {
    if (method !== "POST" || path !== "/api/v1/namespaces" || !body.includes(slow)) return;
    if ((await forward()).status === 409) await target.patch(`${path}/${slow}`, { metadata: { finalizers: null } });
  });
  const { code, report } = await work.restore(proxy, archive);
  expect(code).toBe(3);
  expect(report.objects.filter(({ outcome }) => outcome === "failed")).toEqual([
    { id: `namespaces/${stuck}`, outcome: "failed", reason: expect.stringMatching(/delet/) },
  ]);
  expect(report.counts).toMatchObject({ blocked: 2, created: 6 });
  expect(await target.read(inside(slow))).toBeDefined();
  expect((await target.read(namespaceNamed(stuck))).metadata.finalizers).toEqual(["example.test/wait"]);
});

test.concurrent("a Deployment that the target keeps is not given the source's ReplicaSets", async () => {
  const [s, work] = [scope("kept"), await workspace({ ownLockIn: [target] })];
  const labels = { app: "web" };
  const template = (image) => ({ metadata: { labels }, spec: { containers: [{ name: "web", image }] } });
  const setsIn = (cluster) => cluster.list(`/apis/apps/v1/namespaces/${s.namespace}/replicasets`);
  for (const [cluster, image] of [
    [source, "web:1"],
    [target, "web:2"],
  ]) {
    const spec = { selector: { matchLabels: labels }, template: template(image) };
    await cluster.apply([s.home, s.make("apps/v1", "Deployment", "web", { spec })]);
    await eventually(async () => (await setsIn(cluster)).length === 1);
  }
  const archive = await work.archive(source, s.select("{deployments,replicasets}.apps"));

  const run = await work.restore(target, archive, "--existing", "skip");
  expectComplete(run);
  expect(run.report.counts).toMatchObject({ skipped: 2, created: 0 });
  expect(await setsIn(target)).toMatchObject([{ spec: { template: template("web:2") } }]);
});
