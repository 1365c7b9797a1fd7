import {
  apiProxy,
  codesOf,
  deployment,
  dropLocks,
  eventually,
  expectExit,
  interrupt,
  leasePath,
  namespaceNamed,
  resultOf,
  sharedClusters,
  write,
  writesOf,
} from "../support/index.js";
import { install } from "./installation.js";
import { isHeld } from "./safety.js";
import { valuesOf, whenFirst } from "./watch.js";

const { source, target } = sharedClusters();
const refusal = { status: 403, body: { kind: "Status", message: "not today" } };
let app;
let work;

async function begin(options?) {
  app = await install(options);
  work = app.work;
}

afterEach(() => app.stop());

test("objects arrive held, get their status, and are released to their archived values", async () => {
  await begin({ gate: {} });
  const token = await app.path("Token/db");
  await source.patch(token, { spec: { length: 20 } });
  await source.patch(`${token}/status`, { status: { synced: "2-hash" } });
  Object.assign(app.original("Token/db"), await source.get(token));
  const archive = await work.archive(source, app.set);
  const proxy = await apiProxy(target);
  expectExit(await work.restore(proxy, archive), 0);

  await app.expectTrue(target);
  await app.expectNothingPremature();
  const history = await app.watchers.target.history();
  const values = (name, read) => valuesOf(history, app.key(name), read);
  const first = (name, test?) => whenFirst(history, app.key(name), test);
  expect(values("Farm/absent", ({ spec }) => spec.paused)).toEqual([true, undefined]);
  expect(values("Farm/paused", ({ spec }) => spec.paused)).toEqual([true]);
  expect(values("Farm/running", ({ spec }) => spec.paused)).toEqual([true, false]);
  expect(values("CronJob/report", ({ spec }) => spec.suspend)).toEqual([true, false]);
  expect(values("Deployment/operator", ({ spec }) => spec.replicas)).toEqual([0, 2]);
  expect(values("Token/db", ({ status }) => status?.synced)).toEqual([undefined, "1-hash"]);
  expect(first("Secret/db")).toBeLessThan(first("Token/db"));
  // The archived Ready never arrives, and the next stage waits for the target's own.
  const readiness = ({ status }) => status?.conditions.map(({ reason }) => reason ?? "archived").join();
  expect(values("Unit/base", readiness)).toEqual([undefined, "", "StandIn"]);
  expect(first("Unit/base", readiness)).toBeLessThan(first("Farm/absent"));

  const writes = proxy.log.filter(({ isWrite }) => isWrite);
  for (const name of ["units/base", "farms/absent", "farms/running"]) {
    const [plural, own] = name.split("/");
    const recorded = writes.findIndex(write(/configmaps/, new RegExp(app.id(name))));
    expect(recorded).toBeGreaterThan(-1);
    expect(recorded).toBeLessThan(writes.findIndex(write(new RegExp(`POST .*/${plural}$`), new RegExp(`"${own}"`))));
  }
  expect(await target.find(leasePath(work.stateNamespace))).toBeUndefined();

  proxy.log.length = 0;
  expectExit(await work.restore(proxy, archive), 0);
  expect(writesOf(proxy)).toEqual([]);
});

test("a refused status keeps the object's owner, its manager and its controller held, until a rerun", async () => {
  await begin();
  const isRefused = write(/(hosts\/one|tokens\/db)\/status/);
  const proxy = await apiProxy(target, (request) => (isRefused(request) ? refusal : undefined));
  const archive = await work.archive(source, app.set);
  const failed = await work.restore(proxy, archive);
  expectExit(failed, 3);
  expect(resultOf(failed, app.id("hosts/one"))).toMatchObject({ outcome: "failed" });
  expect(failed.report.held.sort()).toEqual([`deployments.apps/${app.namespace}/operator`, app.id("farms/absent")]);
  expect(isHeld(await app.read(target, "Farm/absent"))).toBe(true);
  expect(isHeld(await app.read(target, "Farm/running"))).toBe(false);

  const refused = await work.release(target);
  expectExit(refused, 2);
  expect(refused.report.error.code).toBe("force-needed");

  expectExit(await work.restore(target, archive), 0);
  await app.expectTrue(target);
  await app.expectNothingPremature();
});

test("after SIGKILL, a backup and `release --force` elsewhere both find the true values", async () => {
  await begin();
  const [archive, proxy] = await Promise.all([work.archive(source, app.set), apiProxy(target)]);
  const at = write(/PATCH .*farms\/(absent|running)$/, /"spec"/);
  await interrupt(work.restore(proxy, archive, "--concurrency", "1"), proxy, at);
  expect(isHeld(await app.read(target, "Deployment/operator"))).toBe(true);

  // Restored over the source, this backup changes nothing, though it was taken of held objects.
  const overSource = await work.restore(source, await work.archive(target, app.set), "--dry-run");
  expect(overSource.report.objects.filter(({ outcome }) => outcome !== "unchanged")).toEqual([]);

  await dropLocks(work.stateNamespace, target);
  expectExit(await work.release(target, "--force"), 0);
  await app.expectTrue(target);
});

test("the target's own controller and Farm are held for what they lack, and keep their values and status", async () => {
  await begin();
  const { namespace } = app;
  await target.apply(namespaceNamed(namespace));
  await target.apply(deployment(namespace, "operator", { replicas: 3 }), { fieldManager: "helm" });
  const { apiVersion, kind, spec } = app.original("Farm/absent");
  await target.apply({ apiVersion, kind, metadata: { name: "absent", namespace }, spec });
  await target.patch(`${await app.path("Farm/absent")}/status`, { status: { phase: "Own", observedGeneration: 1 } });
  const [archive, proxy] = await Promise.all([work.archive(source, app.set), apiProxy(target)]);

  const restore = () => work.restore(proxy, archive, "--existing", "skip");
  await interrupt(restore(), proxy, write(/POST .*tokens$/));
  await dropLocks(work.stateNamespace, target);
  expectExit(await restore(), 0);

  const history = await app.watchers.target.history();
  const values = (name, read) => valuesOf(history, app.key(name), read);
  expect(values("Deployment/operator", (one) => one.spec.replicas)).toEqual([3, 0, 3]);
  expect(values("Farm/absent", (one) => one.spec.paused)).toEqual([undefined, true, undefined]);
  expect(values("Farm/absent", ({ status }) => status?.phase)).toEqual([undefined, "Own"]);
  // With no force: this conflicts unless the replicas are helm's alone again.
  const path = `${await app.path("Deployment/operator")}?fieldManager=helm`;
  await target.patch(path, deployment(namespace, "operator"), "apply");
});

test.each([
  ["hold", /"paused":true/],
  ["release", /"paused":false/],
])("a kill right after a %s leaves the target's own status alone", async (_, body) => {
  await begin();
  await source.patch(await app.path("Farm/absent"), { spec: { paused: false } });
  const [archive, proxy] = await Promise.all([work.archive(source, app.set), apiProxy(target)]);
  expectExit(await work.restore(target, archive), 0);
  await target.patch(`${await app.path("Farm/absent")}/status`, { status: { phase: "Own" } });
  await target.delete(await app.path("Host/one"));

  const restore = () => work.restore(proxy, archive, "--yes");
  await interrupt(restore(), proxy, write(/PATCH .*farms\/absent$/, body));
  await dropLocks(work.stateNamespace, target);
  expectExit(await restore(), 0);

  const { spec, status, metadata } = await app.read(target, "Farm/absent");
  expect([spec.paused, status.phase]).toEqual([false, "Own"]);
  expect(metadata.managedFields.map(({ manager }) => manager)).not.toContain("kubestow");
});

test("a controller's pods are gone before what it manages is written", async () => {
  await begin();
  const { namespace } = app;
  await target.apply([namespaceNamed(namespace), deployment(namespace, "operator")]);
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const { metadata } = await eventually(async () => (await target.list(pods))[0] ?? false);
  await target.create(`${pods}/${metadata.name}/binding`, {
    metadata: { name: metadata.name },
    target: { name: "node" },
  });

  let looks = 0;
  const proxy = await apiProxy(target, async ({ path }) => {
    if (path === pods && ++looks === 4) await target.delete(`${pods}/${metadata.name}`, { gracePeriodSeconds: 0 });
  });
  expectExit(await work.restore(proxy, await work.archive(source, app.set), "--existing", "skip"), 0);
  const before = proxy.log.slice(0, proxy.log.findIndex(write(/POST .*tokens$/)));
  expect(before.filter(({ path }) => path === pods).length).toBeGreaterThanOrEqual(4);
});

test("--keep-held leaves everything whole and held, and `release` needs no force", async () => {
  await begin({ gate: {} });
  const kept = await work.restore(target, await work.archive(source, app.set), "--keep-held");
  expectExit(kept, 0);
  expect(codesOf(kept)).toEqual(expect.arrayContaining(["gate-skipped", "still-held"]));
  expect(kept.report.held).toHaveLength(6);
  const history = await app.watchers.target.history();
  for (const name of ["Unit/base", "Farm/absent", "CronJob/report", "Deployment/operator"])
    expect(valuesOf(history, app.key(name), isHeld)).toEqual([true]);

  const released = await work.release(target);
  expect(released.report).toMatchObject({ result: "complete", counts: { released: 6 } });
  await app.expectTrue(target);
  await app.expectNothingPremature();
});

test("a gate names its missing controller first, and on timeout what is not ready and why", async () => {
  const needs = [{ resources: ["deployments.apps"], names: ["unit-controller"] }];
  await begin({ gate: { timeout: "1s", needs }, makesReady: false });
  const archive = await work.archive(source, app.set);
  const run = { output: undefined, saidFirst: undefined };
  const proxy = await apiProxy(target, ({ isWrite }) => {
    if (isWrite) run.saidFirst ??= eventually(() => run.output.stderr.includes("unit-controller"), { timeout: 3000 });
    return run.saidFirst?.then(() => undefined);
  });
  const started = work.restore(proxy, archive);
  run.output = started.output;
  const stuck = await started;
  expectExit(stuck, 3);
  expect(await run.saidFirst).toBe(true);
  expect(stuck.report.warnings).toContainEqual({
    code: "gate-timeout",
    id: app.id("units/base"),
    message: expect.stringContaining("no controller has reconciled it"),
  });
  expect(resultOf(stuck, app.id("farms/absent"))).toMatchObject({ outcome: "blocked" });
  expect(await app.read(target, "Farm/absent")).toBeUndefined();

  await app.reconcile(await app.read(target, "Unit/base"));
  expectExit(await work.restore(target, archive), 0);
  await app.expectTrue(target);
});

test("a second restore is refused while the first is alive, and one that has lost the lock stops", async () => {
  await begin({ gate: {}, makesReady: false });
  const archive = await work.archive(source, app.set);
  const first = work.restore(target, archive);
  await eventually(() => first.output.stderr.includes("waiting up to"));
  const second = await work.restore(target, archive);
  expectExit(second, 1);
  expect(second.report.error.code).toBe("locked");

  await target.patch(leasePath(work.stateNamespace), { spec: { holderIdentity: "another" } });
  expect((await first).report.error.code).toBe("lock-lost");
  expect((await target.get(leasePath(work.stateNamespace))).spec.holderIdentity).toBe("another");
  expect(await app.read(target, "Farm/absent")).toBeUndefined();
});
