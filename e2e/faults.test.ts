import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  apiProxy,
  CLI,
  changedPaths,
  configMap,
  crd,
  dropLocks,
  freshCluster,
  interrupt,
  loadScene,
  namespaceNamed,
  ownedBy,
  run,
  sharedClusters,
  unique,
  workspace,
  write,
} from "./support/index.js";

const { source, target } = sharedClusters();
const group = `${unique("faults")}.example.test`;
const MAPS = 260;
// Only for runs that must wait a timeout out. With 32 requests in flight, a busy machine takes longer to answer.
const QUICK = ["--request-timeout", "2s", "--concurrency", "4"];
let [work, ns, set, archive, expected] = [];

// More ConfigMaps than the first page holds, and a held owner with a status, so that every sort of request is made.
beforeAll(async () => {
  [work, ns] = await Promise.all([workspace(), source.namespace("faults")]);
  // In the target too, or the restores that run side by side would race for it.
  await Promise.all([source, target].map((cluster) => cluster.apply(crd(group, "Widget"))));
  const [widget] = await loadScene(source, [
    {
      apiVersion: `${group}/v1`,
      kind: "Widget",
      metadata: { name: "a", namespace: ns },
      spec: { size: 1 },
      status: { phase: "Up" },
    },
  ]);
  const maps = Array.from({ length: MAPS }, (_, index) =>
    configMap(ns, `map-${index}`, { data: { index: `${index}` }, ...(index < 5 ? ownedBy(widget) : {}) }),
  );
  await Promise.all(maps.map((map) => source.create(`/api/v1/namespaces/${ns}/configmaps`, map)));
  set = work.set({
    include: [{ namespaces: [ns], resources: ["cm", `*.${group}`], except: [{ names: ["kube-root-ca.crt"] }] }],
    restore: { holds: [{ match: { resources: ["widgets"] }, merge: { spec: { paused: true } } }] },
  });
  archive = await work.archive(source, set);
  expected = await contents(source, ns);
});

/** What the namespace holds, in a form that is the same on any cluster. */
async function contents(cluster, namespace) {
  const [widget] = await cluster.list(`/apis/${group}/v1/namespaces/${namespace}/widgets`);
  const maps = (await cluster.list(`/api/v1/namespaces/${namespace}/configmaps`)).filter(({ metadata }) =>
    metadata.name.startsWith("map-"),
  );
  const managers = ({ metadata }) => metadata.managedFields.map(({ manager }) => manager).sort();
  const isLinked = ({ metadata }) => metadata.ownerReferences?.[0].uid === widget.metadata.uid;
  return {
    spec: widget.spec,
    status: widget.status,
    managers: managers(widget),
    maps: maps.map((map) => [map.metadata.name, map.data, isLinked(map), managers(map)]),
  };
}

/** Of the ConfigMaps only: how many pages other lists have depends on what else is in the shared cluster. */
const isLaterPage = ({ path, query }) => path.endsWith("/configmaps") && Boolean(query.continue);
const refusal = (status, headers) => ({ status, headers, body: { kind: "Status", code: status, message: "injected" } });
const FAULTS = {
  "429": () => refusal(429, { "retry-after": "1" }),
  "5xx": (request) => refusal([500, 502, 503, 504][request.url.length % 4]),
  stalls: () => new Promise(() => {}),
  "cut bodies": async (_, forward) => {
    const response = await forward();
    return { ...response, body: response.body.slice(0, response.body.length / 2) };
  },
  "lost answers": async (_, forward) => forward().then(() => "reset"),
};

/** A proxy that gives the fault to the first request of each sort. */
async function faulty(cluster, fault) {
  const seen = new Set();
  const proxy = await apiProxy(cluster, (request, forward) => {
    const sort = [request.method, request.path.replace(/map-\d+/, ""), Boolean(request.query.continue)].join();
    if (seen.has(sort) || request.path === "/version") return undefined;
    seen.add(sort);
    return fault(request, forward);
  });
  return Object.assign(proxy, { seen });
}

/** Each restore gets a namespace of its own, for its objects and for its lock. */
async function ownNamespace() {
  const into = await target.namespace("faulty");
  return { into, flags: ["--map-namespace", `${ns}=${into}`, "--state-namespace", into] };
}

const sameAsArchive = async (other) =>
  (await work.run(undefined, "diff", archive, other, "-i", "key.txt", "-o", "json")).report.counts;
const ALL_SAME = { objects: MAPS + 3, same: MAPS + 3, changed: 0, missing: 0, extra: 0 };

test.concurrent.each(Object.keys(FAULTS))("a backup and a restore are exactly right through %s", async (name) => {
  const [reading, writing, { into, flags }] = await Promise.all([
    faulty(source, FAULTS[name]),
    faulty(target, FAULTS[name]),
    ownNamespace(),
  ]);
  const quick = name === "stalls" ? QUICK : [];
  const [saved, restored] = await Promise.all([
    work.backup(reading, set, ...quick),
    work.restore(writing, archive, ...flags, ...quick),
  ]);
  expect(saved.report).toMatchObject({ result: "complete", pointInTime: true });
  expect(await sameAsArchive(saved.report.archive)).toEqual(ALL_SAME);
  expect(restored.report.error).toBeUndefined();
  expect(restored.report).toMatchObject({ result: "complete", counts: { failed: 0, updated: 0 } });
  expect(await contents(target, into)).toEqual(expected);
  expect([...writing.seen].filter((sort) => /^(?:POST|PATCH|DELETE)/.test(sort)).length).toBeGreaterThan(5);
});

test("a restore ends when every write loses its first answer", async () => {
  const sent = new Set();
  const proxy = await apiProxy(target, ({ isWrite, path, body }, forward) => {
    if (!isWrite || sent.has(path + body)) return undefined;
    sent.add(path + body);
    return FAULTS["lost answers"](undefined, forward);
  });
  const { into, flags } = await ownNamespace();
  expect((await work.restore(proxy, archive, ...flags)).report.result).toBe("complete");
  expect(await contents(target, into)).toEqual(expected);
});

test("an expired continue token costs the point in time, and nothing else", async () => {
  const proxy = await faulty(source, (request) => (isLaterPage(request) ? refusal(410) : undefined));
  const { report } = await work.backup(proxy, set);
  expect(report).toMatchObject({ result: "complete", pointInTime: false, warnings: [{ code: "not-point-in-time" }] });
  expect(await sameAsArchive(report.archive)).toEqual(ALL_SAME);

  proxy.seen.clear();
  const restored = await work.restore(proxy, archive);
  expect(proxy.log.filter(({ status }) => status === 410)).toHaveLength(2);
  expect(restored.report).toMatchObject({ result: "complete", counts: { unchanged: MAPS + 3 } });
});

test("a token that expires is read again, and one that stays refused is a failure", async () => {
  const tokenFile = join(work.cwd, "token");
  let [valid, isRenewed] = ["first", true];
  let isTime = () => proxy.log.length === 40;
  const proxy = await apiProxy(target, (request) => {
    if (isTime()) {
      valid = unique("token");
      writeFileSync(tokenFile, valid);
    }
    if (request.headers.authorization !== `Bearer ${valid}` || !isRenewed) return refusal(401);
    request.headers.authorization = `Bearer ${target.token}`;
  });
  writeFileSync(tokenFile, valid);
  const kubeconfig = work.file({
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
    clusters: [{ name: "a", cluster: { server: proxy.server, "certificate-authority": proxy.caFile } }],
    users: [{ name: "a", user: { tokenFile } }],
  });
  const { into, flags } = await ownNamespace();
  expect((await work.restore({ kubeconfig }, archive, ...flags)).report.result).toBe("complete");
  expect(await contents(target, into)).toEqual(expected);

  const before = proxy.log.length;
  isTime = () => proxy.log.length === before + 8;
  const moved = work.set({ include: [{ namespaces: [into], resources: ["cm"], names: ["map-*"] }] });
  expect((await work.backup({ kubeconfig }, moved, "--qps", "100")).report).toMatchObject({
    result: "complete",
    resources: { configmaps: MAPS },
  });
  expect(proxy.log.slice(before).map(({ status }) => status)).toContain(401);

  isRenewed = false;
  expect(await work.backup({ kubeconfig }, set)).toMatchObject({
    code: 1,
    report: { error: { code: "unauthorized" } },
  });
});

test.concurrent("a kind that only ever answers 500 is a named gap, and a rerun gets it", async () => {
  const proxy = await apiProxy(source, ({ path }) => (path.endsWith("/widgets") ? refusal(500) : undefined));
  const { code, report } = await work.backup(proxy, set);
  expect(code).toBe(3);
  expect(report.warnings).toContainEqual({ code: "unreadable", message: expect.stringContaining(`widgets.${group}`) });
  proxy.hook = undefined;
  expect((await work.backup(proxy, set)).code).toBe(0);
});

test("a backup and a restore wait out a restart of the API server", async () => {
  const cluster = await freshCluster({ controllers: false });
  const restartAt = async (isTime) => {
    let restart;
    const proxy = await apiProxy(cluster, (request) => {
      if (isTime(request)) restart ??= cluster.restartApiServer();
    });
    return Object.assign(proxy, { restarted: () => restart });
  };
  const writing = await restartAt(({ body }) => body.includes('"map-100"'));
  const restored = await work.restore(writing, archive);
  await expect(writing.restarted()).resolves.toBeUndefined();
  expect(restored.report.result).toBe("complete");
  expect(await contents(cluster, ns)).toEqual(expected);

  const reading = await restartAt(isLaterPage);
  const { report } = await work.backup(reading, set);
  await expect(reading.restarted()).resolves.toBeUndefined();
  expect(await sameAsArchive(report.archive)).toEqual(ALL_SAME);
});

test.concurrent("a cluster that goes away for good is a failure that leaves no archive", async () => {
  const proxy = await apiProxy(source, (request) => void (isLaterPage(request) && proxy.stop()));
  expect(await work.backup(proxy, set, "--store", "gone", ...QUICK)).toMatchObject({
    code: 1,
    report: { error: { code: "cluster-unreachable" } },
  });
  expect(readdirSync(join(work.cwd, "gone"))).toEqual([]);
});

test("SIGKILL leaves no archive under a final name, and a killed restore is finished by the next", async () => {
  const [reading, writing] = await Promise.all([apiProxy(source), apiProxy(target)]);
  const saving = work.backup(reading, set, "--store", "killed");
  expect((await interrupt(saving, reading, isLaterPage)).signal).toBe("SIGKILL");
  expect(readdirSync(join(work.cwd, "killed")).filter((name) => !name.endsWith(".partial"))).toEqual([]);

  const { into, flags } = await ownNamespace();
  const killed = await interrupt(work.restore(writing, archive, ...flags), writing, write(/widgets\/a\/status$/), {
    before: true,
  });
  expect(killed.signal).toBe("SIGKILL");
  await dropLocks(into, target);
  expect((await work.restore(target, archive, ...flags)).report.result).toBe("complete");
  expect(await contents(target, into)).toEqual(expected);
});

test("a full disk stops a backup, and stops a restore before it changes anything", async () => {
  const withFullDisk = (cluster, ...args) =>
    run("sh", ["-c", 'ulimit -f 0; exec "$@"', "sh", process.execPath, CLI, ...args, "-o", "json"], {
      cluster,
      cwd: work.cwd,
    });
  expect(await withFullDisk(source, "backup", "--set", set, "-r", work.recipient, "--store", "full")).toMatchObject({
    code: 1,
    report: { error: { code: "store-full" } },
  });
  expect(readdirSync(join(work.cwd, "full"))).toEqual([]);

  const { into, flags } = await ownNamespace();
  await target.apply([namespaceNamed(into), configMap(into, "map-9", { data: { index: "mine" } })]);
  expect(await withFullDisk(target, "restore", archive, "-i", "key.txt", ...flags, "--yes")).toMatchObject({
    code: 1,
    report: { error: { code: "store-full" } },
  });
  expect((await target.read(configMap(into, "map-9"))).data.index).toBe("mine");
  expect(await target.read(configMap(into, "map-10"))).toBeUndefined();
});

test("--concurrency caps the requests in flight, and a plain object costs one write and no read", async () => {
  let [inFlight, most] = [0, 0];
  const proxy = await apiProxy(target, async ({ path }, forward) => {
    if (path.includes("/leases")) return undefined;
    most = Math.max(most, ++inFlight);
    return forward().finally(() => inFlight--);
  });
  const { flags } = await ownNamespace();
  expect((await work.restore(proxy, archive, ...flags, "--concurrency", "3")).code).toBe(0);
  expect(most).toBe(3);
  const forMaps = proxy.log.filter(({ path, body }) => path.includes("/map-") || body.includes('"map-'));
  expect(forMaps.map(({ method }) => method)).toEqual(Array(MAPS).fill("POST"));
});

test("a Namespace costs one write too", async () => {
  const [proxy, into] = [await apiProxy(target), unique("new")];
  const moving = ["--map-namespace", `${ns}=${into}`];
  const { report } = await work.restore(proxy, archive, "--id", `namespaces/${ns}`, ...moving);
  expect(report.objects.flatMap(changedPaths).filter((path) => path.startsWith("spec"))).toEqual([]);
  const writes = proxy.log.filter(({ isWrite, path }) => isWrite && !path.includes("/state-"));
  expect(writes.map(({ method, path }) => `${method} ${path}`)).toEqual(["POST /api/v1/namespaces"]);
  expect((await target.get(`/api/v1/namespaces/${into}`)).spec.finalizers).toEqual(["kubernetes"]);
});
