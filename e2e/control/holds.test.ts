import { jest } from "@jest/globals";
import { apiProxy, eventually, kubestow, sharedClusters, spawnKubestow } from "../support/index.js";
import { dropLocks, leasePath, tripwire, write } from "./interrupt.js";
import { codesOf, deployment, expectExit, nursery, outcomeOf } from "./plant.js";
import { isHeld } from "./safety.js";
import { valuesOf, whenFirst } from "./watch.js";

jest.setTimeout(300_000);
const { source, target } = sharedClusters();
const refusal = { status: 403, body: { kind: "Status", message: "not today" } };
let grow;
let plant;

beforeAll(async () => {
  grow = await nursery();
});
afterEach(() => plant.stop());

test("objects arrive held, get their status, and are released to their archived values", async () => {
  plant = await grow({ gate: {} });
  const token = await plant.path("Token/db");
  await source.patch(token, { spec: { length: 20 } });
  await source.patch(`${token}/status`, { status: { synced: "2-hash" } });
  Object.assign(plant.original("Token/db"), await source.get(token));
  const archive = await plant.backup();
  const proxy = await apiProxy(target);
  expectExit(await plant.restore(archive, [], proxy), 0);

  await plant.expectTrue(target);
  await plant.expectNothingPremature();
  const history = await plant.watchers.target.history();
  const values = (name, read) => valuesOf(history, plant.key(name), read);
  const first = (name, test?) => whenFirst(history, plant.key(name), test);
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
    const recorded = writes.findIndex(write(/configmaps/, new RegExp(plant.id(name))));
    expect(recorded).toBeGreaterThan(-1);
    expect(recorded).toBeLessThan(writes.findIndex(write(new RegExp(`POST .*/${plural}$`), new RegExp(`"${own}"`))));
  }
  expect(await target.find(leasePath(plant.state))).toBeUndefined();

  proxy.log.length = 0;
  expectExit(await plant.restore(archive, [], proxy), 0);
  expect(proxy.log.filter(({ isWrite }) => isWrite)).toEqual([]);
});

test("a refused status keeps the object's owner, its manager and its controller held, until a rerun", async () => {
  plant = await grow();
  const isRefused = write(/(hosts\/one|tokens\/db)\/status/);
  const proxy = await apiProxy(target, (request) => (isRefused(request) ? refusal : undefined));
  const archive = await plant.backup();
  const failed = await plant.restore(archive, [], proxy);
  expectExit(failed, 3);
  expect(outcomeOf(failed, plant.id("hosts/one"))).toMatchObject({ outcome: "failed" });
  expect(failed.report.held.sort()).toEqual([`deployments.apps/${plant.namespace}/operator`, plant.id("farms/absent")]);
  expect(isHeld(await plant.read(target, "Farm/absent"))).toBe(true);
  expect(isHeld(await plant.read(target, "Farm/running"))).toBe(false);

  const refused = await plant.run(["release"], target);
  expectExit(refused, 2);
  expect(refused.report.error.code).toBe("force-needed");

  expectExit(await plant.restore(archive), 0);
  await plant.expectTrue(target);
  await plant.expectNothingPremature();
});

test("after SIGKILL, a backup and `release --force` elsewhere both find the true values", async () => {
  plant = await grow();
  const [archive, wire] = await Promise.all([plant.backup(), tripwire(source, target)]);
  const at = write(/PATCH .*farms\/(absent|running)$/, /"spec"/);
  const slowed = [...plant.restoreArgs(archive, wire.target), "--concurrency", "1"];
  await wire.runUntil(slowed, plant.cwd, { side: "target", at });
  expect(isHeld(await plant.read(target, "Deployment/operator"))).toBe(true);

  // Restored over the source, this backup changes nothing, though it was taken of held objects.
  const overSource = await plant.restore(await plant.backup(target), ["--dry-run"], source);
  expect(overSource.report.objects.filter(({ outcome }) => outcome !== "unchanged")).toEqual([]);

  await dropLocks(plant.state, target);
  expectExit(await kubestow(["release", "--force", "--state-namespace", plant.state], { cluster: target }), 0);
  await plant.expectTrue(target);
});

test("the target's own controller and Farm are held for what they lack, and keep their values and status", async () => {
  plant = await grow();
  const { namespace } = plant;
  await target.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  await target.apply(deployment(namespace, "operator", 3), { fieldManager: "helm" });
  const { apiVersion, kind, spec } = plant.original("Farm/absent");
  await target.apply({ apiVersion, kind, metadata: { name: "absent", namespace }, spec });
  await target.patch(`${await plant.path("Farm/absent")}/status`, { status: { phase: "Own", observedGeneration: 1 } });
  const [archive, wire] = await Promise.all([plant.backup(), tripwire(source, target)]);

  const args = [...plant.restoreArgs(archive, wire.target), "--existing", "skip"];
  await wire.runUntil(args, plant.cwd, { side: "target", at: write(/POST .*tokens$/) });
  await dropLocks(plant.state, target);
  expectExit(await kubestow(args, { cwd: plant.cwd }), 0);

  const history = await plant.watchers.target.history();
  const values = (name, read) => valuesOf(history, plant.key(name), read);
  expect(values("Deployment/operator", (one) => one.spec.replicas)).toEqual([3, 0, 3]);
  expect(values("Farm/absent", (one) => one.spec.paused)).toEqual([undefined, true, undefined]);
  expect(values("Farm/absent", ({ status }) => status?.phase)).toEqual([undefined, "Own"]);
  // With no force: this conflicts unless the replicas are helm's alone again.
  const path = `${await plant.path("Deployment/operator")}?fieldManager=helm`;
  await target.patch(path, deployment(namespace, "operator", 1), "apply");
});

test.each([
  ["hold", /"paused":true/],
  ["release", /"paused":false/],
])("a kill right after a %s leaves the target's own status alone", async (_, body) => {
  plant = await grow();
  await source.patch(await plant.path("Farm/absent"), { spec: { paused: false } });
  const [archive, wire] = await Promise.all([plant.backup(), tripwire(source, target)]);
  expectExit(await plant.restore(archive), 0);
  await target.patch(`${await plant.path("Farm/absent")}/status`, { status: { phase: "Own" } });
  await target.delete(await plant.path("Host/one"));

  const args = [...plant.restoreArgs(archive, wire.target), "--yes"];
  await wire.runUntil(args, plant.cwd, { side: "target", at: write(/PATCH .*farms\/absent$/, body) });
  await dropLocks(plant.state, target);
  expectExit(await kubestow(args, { cwd: plant.cwd }), 0);

  const { spec, status, metadata } = await plant.read(target, "Farm/absent");
  expect([spec.paused, status.phase]).toEqual([false, "Own"]);
  expect(metadata.managedFields.map(({ manager }) => manager)).not.toContain("kubestow");
});

test("a controller's pods are gone before what it manages is written", async () => {
  plant = await grow();
  const { namespace } = plant;
  await target.apply([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    deployment(namespace, "operator", 1),
  ]);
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
  expectExit(await plant.restore(await plant.backup(), ["--existing", "skip"], proxy), 0);
  const before = proxy.log.slice(0, proxy.log.findIndex(write(/POST .*tokens$/)));
  expect(before.filter(({ path }) => path === pods).length).toBeGreaterThanOrEqual(4);
});

test("--keep-held leaves everything whole and held, and `release` needs no force", async () => {
  plant = await grow({ gate: {} });
  const kept = await plant.restore(await plant.backup(), ["--keep-held"]);
  expectExit(kept, 0);
  expect(codesOf(kept)).toEqual(expect.arrayContaining(["gate-skipped", "still-held"]));
  expect(kept.report.held).toHaveLength(6);
  const history = await plant.watchers.target.history();
  for (const name of ["Unit/base", "Farm/absent", "CronJob/report", "Deployment/operator"])
    expect(valuesOf(history, plant.key(name), isHeld)).toEqual([true]);

  const released = await plant.run(["release"], target);
  expect(released.report).toMatchObject({ result: "complete", counts: { released: 6 } });
  await plant.expectTrue(target);
  await plant.expectNothingPremature();
});

test("a gate names its missing controller first, and on timeout what is not ready and why", async () => {
  const needs = [{ resources: ["deployments.apps"], names: ["plant-unit-controller"] }];
  plant = await grow({ gate: { timeout: "1s", needs }, makesReady: false });
  const archive = await plant.backup();
  const run = { output: undefined, saidFirst: undefined };
  const proxy = await apiProxy(target, ({ isWrite }) => {
    if (isWrite)
      run.saidFirst ??= eventually(() => run.output.stderr.includes("plant-unit-controller"), { timeout: 3000 });
    return run.saidFirst?.then(() => undefined);
  });
  const started = spawnKubestow(plant.restoreArgs(archive, proxy), { cwd: plant.cwd });
  run.output = started.output;
  const stuck = await started.done;
  expectExit(stuck, 3);
  expect(await run.saidFirst).toBe(true);
  expect(stuck.report.warnings).toContainEqual({
    code: "gate-timeout",
    id: plant.id("units/base"),
    message: expect.stringContaining("no controller has reconciled it"),
  });
  expect(outcomeOf(stuck, plant.id("farms/absent"))).toMatchObject({ outcome: "blocked" });
  expect(await plant.read(target, "Farm/absent")).toBeUndefined();

  await plant.reconcile(await plant.read(target, "Unit/base"));
  expectExit(await plant.restore(archive), 0);
  await plant.expectTrue(target);
});

test("a second restore is refused while the first is alive, and one that has lost the lock stops", async () => {
  plant = await grow({ gate: {}, makesReady: false });
  const archive = await plant.backup();
  const first = spawnKubestow(plant.restoreArgs(archive, target), { cwd: plant.cwd });
  await eventually(() => first.output.stderr.includes("waiting up to"));
  const second = await plant.restore(archive);
  expectExit(second, 1);
  expect(second.report.error.code).toBe("locked");

  await target.patch(leasePath(plant.state), { spec: { holderIdentity: "another" } });
  expect((await first.done).report.error.code).toBe("lock-lost");
  expect((await target.get(leasePath(plant.state))).spec.holderIdentity).toBe("another");
  expect(await plant.read(target, "Farm/absent")).toBeUndefined();
});
