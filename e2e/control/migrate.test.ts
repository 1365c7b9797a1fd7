import { readdirSync } from "node:fs";
import { jest } from "@jest/globals";
import { apiProxy, kubestow, sharedClusters } from "../support/index.js";
import { dropLocks, leasePath, recordPath, tripwire, write } from "./interrupt.js";
import { codesOf, expectExit, HELD_KINDS, nursery, revisions } from "./plant.js";
import { isHeld, liveOnBothSides } from "./safety.js";
import { valuesOf } from "./watch.js";

jest.setTimeout(600_000);
const { source, target } = sharedClusters();
const refusal = { status: 403, body: { kind: "Status", message: "not today" } };
const writesOf = ({ log }) => log.filter(({ isWrite }) => isWrite).map(({ method, path }) => `${method} ${path}`);
let grow;
let plant;

beforeAll(async () => {
  grow = await nursery();
});
afterEach(async () => {
  const histories = await Promise.all([plant.watchers.source.history(), plant.watchers.target.history()]);
  await plant.expectNothingPremature().finally(plant.stop);
  expect(liveOnBothSides(...histories, HELD_KINDS)).toEqual([]);
});

async function expectHeld(cluster, state) {
  const live = await Promise.all(plant.scene.filter(({ kind }) => HELD_KINDS.includes(kind)).map(cluster.read));
  expect(live.map(isHeld)).toEqual(Array(6).fill(true));
  expect((await plant.record(cluster)).map((hold) => hold.state)).toEqual(Array(6).fill(state));
}

test("migrates in two steps, leaves the source held, changes nothing on a rerun, and migrates back", async () => {
  plant = await grow({ gate: {} });
  const first = await plant.migrate(["--until", "operators"]);
  expectExit(first, 0);
  expect(first.report.heldInSource).toHaveLength(6);
  expect(isHeld(await plant.read(target, "Unit/base"))).toBe(false);
  expect(await plant.read(target, "Farm/absent")).toBeUndefined();

  expectExit(await plant.migrate(), 0);
  await plant.expectTrue(target);
  await expectHeld(source, "migrated");
  // The hold's own change to the source's generation does not make the status look out of date.
  expect((await plant.read(target, "Farm/absent")).status.observedGeneration).toBe(1);

  const proxies = await Promise.all([apiProxy(source), apiProxy(target)]);
  expectExit(await plant.migrate([], ...proxies), 0);
  expect(writesOf(proxies[0]).filter((line) => !line.includes("/leases"))).toEqual([]);
  expect(writesOf(proxies[1])).toEqual([]);

  const [release, restore] = await Promise.all([
    plant.run(["release"], source),
    plant.restore(first.report.archive, [], source),
  ]);
  expect([release.report.error.code, restore.report.error.code]).toEqual(["force-needed", "migrated-source"]);

  await target.patch(`${await plant.path("Farm/absent")}/status`, { status: { phase: "Grown" } });

  expectExit(await plant.migrate([], target, source), 0);
  await plant.expectTrue(source);
  await expectHeld(target, "migrated");
  expect((await plant.read(source, "Farm/absent")).status.phase).toBe("Grown");
});

test("writes nothing in a dry run, for a target that is the source, or for a migration that is known to fail", async () => {
  plant = await grow();
  const [from, to, alias] = await Promise.all([apiProxy(source), apiProxy(target), apiProxy(source)]);
  const [dry, same] = await Promise.all([plant.migrate(["--dry-run"], from, to), plant.migrate([], from, alias)]);
  expectExit(dry, 0);
  expect(dry.report.heldInSource).toHaveLength(6);
  expectExit(same, 2);
  expect(same.report.error.code).toBe("same-cluster");

  const { namespace } = plant;
  await target.apply([
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    { apiVersion: "v1", kind: "Secret", metadata: { name: "one-key", namespace }, stringData: { own: "value" } },
  ]);
  const [doomed, unasked] = await Promise.all([
    plant.migrate(["--existing", "fail"], from, to),
    plant.migrate([], from, to),
  ]);
  expectExit(doomed, 3);
  expect(doomed.report.heldInSource).toEqual([]);
  expect(unasked.report.error.code).toBe("confirmation-needed");
  expect([from, to, alias].flatMap(writesOf)).toEqual([]);
  expect(readdirSync(plant.cwd)).toEqual(["set.json"]);
});

test("a failure before any release gives the source back as it was, and a rerun finishes", async () => {
  plant = await grow();
  const proxy = await apiProxy(target, (request) => (write(/hosts\/one\/status/)(request) ? refusal : undefined));
  const failed = await plant.migrate([], source, proxy);
  expectExit(failed, 3);
  expect(codesOf(failed)).toContain("source-released");
  await plant.expectTrue(source);
  await expectHeld(target, "arriving");
  expect((await plant.run(["release"], target)).report.error.message).toContain("live in its source");

  expectExit(await plant.migrate(), 0);
  await plant.expectTrue(target);
});

test("a target that changes an object behind the restore's back is not released", async () => {
  plant = await grow();
  const proxy = await apiProxy(target, async (request, forward) => {
    if (!write(/hosts\/one\/status/)(request)) return;
    await forward();
    await target.patch(await plant.path("Host/one"), { spec: { rack: 2 } });
  });
  const failed = await plant.migrate([], source, proxy);
  expectExit(failed, 3);
  expect(codesOf(failed)).toEqual(expect.arrayContaining(["changed-after-restore", "source-released"]));
  await expectHeld(target, "arriving");
});

test("a hold that something undoes in the source stops the migration before the target goes live", async () => {
  plant = await grow();
  const proxy = await apiProxy(target, async (request) => {
    if (write(/hosts\/one\/status/)(request))
      await source.patch(await plant.path("Farm/absent"), { spec: { paused: null } });
  });
  const failed = await plant.migrate([], source, proxy);
  expectExit(failed, 1);
  expect(failed.report.error).toMatchObject({ code: "hold-undone", message: expect.stringContaining("/absent") });
  await plant.expectTrue(source);
});

test("waits for a busy object, holds one that appears meanwhile, and with --keep-held leaves the last step to `release`", async () => {
  plant = await grow();
  const host = await plant.path("Host/one");
  await source.patch(host, { metadata: { annotations: { busy: "" } } });
  const { apiVersion } = plant.original("Farm/absent");
  const late = { apiVersion, kind: "Farm", metadata: { name: "late", namespace: plant.namespace }, spec: { size: 1 } };
  let looks = 0;
  const proxy = await apiProxy(source, async ({ path }) => {
    if (path !== host || ++looks !== 2) return;
    await source.apply(late);
    await source.patch(host, { metadata: { annotations: { busy: null } }, spec: { rack: 5 } });
  });
  const kept = await plant.migrate(["--keep-held"], proxy, target);
  expectExit(kept, 0);
  expect(kept.report.heldInSource).toContain(plant.id("farms/late"));
  expect(kept.report.held.sort()).toEqual(kept.report.heldInSource.sort());
  expect((await plant.read(target, "Host/one")).spec.rack).toBe(5);
  expect(new Set((await plant.record(source)).map(({ state }) => state))).toEqual(new Set(["migrated"]));

  expectExit(await plant.run(["release"], target), 0);
  expect([(await source.read(late)).spec, (await target.read(late)).spec]).toEqual([
    { size: 1, paused: true },
    { size: 1 },
  ]);
});

test("a signal releases the source only while nothing in the target has been released", async () => {
  plant = await grow({ gate: {} });
  const wire = await tripwire(source, target);
  const stop = (side, at, signal) =>
    wire.runUntil(plant.migrateArgs(wire.source, wire.target), plant.cwd, { side, at, signal });

  for (const [side, at, signal, code] of [
    ["source", write(/PATCH .*farms\/absent/), "SIGINT", 130],
    ["source", write(/kubestow-holds/, /migrated/), "SIGTERM", 143],
  ]) {
    const stopped = await stop(side, at, signal);
    expectExit(stopped, code);
    expect(codesOf(stopped)).toContain("source-released");
    await plant.expectTrue(source);
  }
  const late = await stop("target", write(/POST .*farms$/), "SIGINT");
  expectExit(late, 130);
  expect(codesOf(late)).toContain("source-held");
  await expectHeld(source, "migrated");
  expect(await Promise.all([source, target].map((one) => one.find(leasePath(plant.state))))).toEqual([
    undefined,
    undefined,
  ]);
});

test("a run whose record another has taken over neither overwrites it nor releases the source", async () => {
  plant = await grow();
  const proxy = await apiProxy(target, async (request) => {
    if (!write(/hosts\/one\/status/)(request)) return;
    const holds = (await plant.record(source)).map((hold) => ({ ...hold, state: "migrated", movedTo: "elsewhere" }));
    await source.patch(recordPath(plant.state), { data: { "holds.json": JSON.stringify({ version: 1, holds }) } });
  });
  expect((await plant.migrate([], source, proxy)).report.error.code).toBe("lock-lost");
  await expectHeld(source, "migrated");
  const before = await revisions(source, plant.scene);
  expect((await plant.migrate()).report.error.code).toBe("source-held");
  expect(await revisions(source, plant.scene)).toEqual(before);
});

test("finishes after SIGKILL at each phase, and waits out the two dead locks at once", async () => {
  plant = await grow({ gate: {} });
  const wire = await tripwire(source, target);
  const args = plant.migrateArgs(wire.source, wire.target);
  for (const [side, at] of [
    ["source", write(/POST .*configmaps$/)],
    ["source", write(/PATCH .*farms\/absent/)],
    ["target", write(/POST .*configmaps$/)],
    ["target", write(/POST .*units$/)],
    ["source", write(/kubestow-holds/, /migrated/)],
    ["target", write(/PATCH .*units\/base$/, /"suspend":null/)],
    ["target", write(/POST .*tokens$/)],
    ["target", write(/PATCH .*farms\/running$/, /"paused":false/)],
    ["target", write(/PATCH .*deployments\/operator$/, /"replicas":2/)],
  ]) {
    await dropLocks(plant.state, source, target);
    await wire.runUntil(args, plant.cwd, { side, at });
  }

  wire.source.log.length = 0;
  let hadLookedAtTarget;
  const isLease = ({ path }) => path === leasePath(plant.state);
  wire.target.log.length = 0;
  wire.source.hook = (request) => {
    if (request.isWrite && isLease(request)) hadLookedAtTarget ??= wire.target.log.some(isLease);
  };
  expectExit(await kubestow(args, { cwd: plant.cwd }), 0);
  expect(hadLookedAtTarget).toBe(true);
  await plant.expectTrue(target);
  await expectHeld(source, "migrated");
  const history = await plant.watchers.source.history();
  expect(valuesOf(history, plant.key("Farm/absent"), isHeld)).toEqual([false, true]);
});
