import { readdirSync } from "node:fs";
import { basename } from "node:path";
import {
  apiProxy,
  codesOf,
  dropLocks,
  expectExit,
  interrupt,
  leasePath,
  namespaceNamed,
  recordPath,
  secret,
  sharedClusters,
  write,
  writesOf,
} from "../support/index.js";
import { HELD_KINDS, install } from "./installation.js";
import { isHeld, liveOnBothSides } from "./safety.js";
import { valuesOf } from "./watch.js";

const { source, target } = sharedClusters();
const refusal = { status: 403, body: { kind: "Status", message: "not today" } };
let app;
let work;

async function begin(options?) {
  app = await install(options);
  work = app.work;
}

afterEach(async () => {
  const histories = await Promise.all([app.watchers.source.history(), app.watchers.target.history()]);
  await app.expectNothingPremature().finally(app.stop);
  expect(liveOnBothSides(...histories, HELD_KINDS)).toEqual([]);
});

/** Kubernetes keeps writing a Deployment's status, so there the generation stands in. */
async function revisions(cluster, objects) {
  const live = await Promise.all(objects.map(cluster.read));
  return live.map(({ kind, metadata }) => (kind === "Deployment" ? metadata.generation : metadata.resourceVersion));
}

async function expectHeld(cluster, state) {
  const live = await Promise.all(app.scene.filter(({ kind }) => HELD_KINDS.includes(kind)).map(cluster.read));
  expect(live.map(isHeld)).toEqual(Array(6).fill(true));
  expect((await app.record(cluster)).map((hold) => hold.state)).toEqual(Array(6).fill(state));
}

test("migrates in two steps, leaves the source held, changes nothing on a rerun, and migrates back", async () => {
  await begin({ gate: {} });
  const first = await work.migrate(source, target, app.set, "--until", "operators");
  expectExit(first, 0);
  expect(first.report.heldInSource).toHaveLength(6);
  expect(isHeld(await app.read(target, "Unit/base"))).toBe(false);
  expect(await app.read(target, "Farm/absent")).toBeUndefined();

  expectExit(await work.migrate(source, target, app.set), 0);
  await app.expectTrue(target);
  await expectHeld(source, "migrated");
  // The hold's own change to the source's generation does not make the status look out of date.
  expect((await app.read(target, "Farm/absent")).status.observedGeneration).toBe(1);

  const proxies = await Promise.all([apiProxy(source), apiProxy(target)]);
  expectExit(await work.migrate(proxies[0], proxies[1], app.set), 0);
  expect(writesOf(proxies[0]).filter((line) => !line.includes("/leases"))).toEqual([]);
  expect(writesOf(proxies[1])).toEqual([]);

  const [release, restore] = await Promise.all([work.release(source), work.restore(source, first.report.archive)]);
  expect([release.report.error.code, restore.report.error.code]).toEqual(["force-needed", "migrated-source"]);

  await target.patch(`${await app.path("Farm/absent")}/status`, { status: { phase: "Grown" } });

  expectExit(await work.migrate(target, source, app.set), 0);
  await app.expectTrue(source);
  await expectHeld(target, "migrated");
  expect((await app.read(source, "Farm/absent")).status.phase).toBe("Grown");
});

test("writes nothing in a dry run, for a target that is the source, or for a migration that is known to fail", async () => {
  await begin();
  const [from, to, alias] = await Promise.all([apiProxy(source), apiProxy(target), apiProxy(source)]);
  const [dry, same] = await Promise.all([
    work.migrate(from, to, app.set, "--dry-run"),
    work.migrate(from, alias, app.set),
  ]);
  expectExit(dry, 0);
  expect(dry.report.heldInSource).toHaveLength(6);
  expectExit(same, 2);
  expect(same.report.error.code).toBe("same-cluster");

  const { namespace } = app;
  await target.apply([namespaceNamed(namespace), secret(namespace, "one-key", { stringData: { own: "value" } })]);
  const [doomed, unasked] = await Promise.all([
    work.migrate(from, to, app.set, "--existing", "fail"),
    work.migrate(from, to, app.set),
  ]);
  expectExit(doomed, 3);
  expect(doomed.report.heldInSource).toEqual([]);
  expect(unasked.report.error.code).toBe("confirmation-needed");
  expect([from, to, alias].flatMap(writesOf)).toEqual([]);
  expect(readdirSync(work.cwd)).toEqual([basename(app.set), "key.txt"]);
});

test("a failure before any release gives the source back as it was, and a rerun finishes", async () => {
  await begin();
  const proxy = await apiProxy(target, (request) => (write(/hosts\/one\/status/)(request) ? refusal : undefined));
  const failed = await work.migrate(source, proxy, app.set);
  expectExit(failed, 3);
  expect(codesOf(failed)).toContain("source-released");
  await app.expectTrue(source);
  await expectHeld(target, "arriving");
  expect((await work.release(target)).report.error.message).toContain("live in its source");

  expectExit(await work.migrate(source, target, app.set), 0);
  await app.expectTrue(target);
});

test("a target that changes an object behind the restore's back is not released", async () => {
  await begin();
  const proxy = await apiProxy(target, async (request, forward) => {
    if (!write(/hosts\/one\/status/)(request)) return;
    await forward();
    await target.patch(await app.path("Host/one"), { spec: { rack: 2 } });
  });
  const failed = await work.migrate(source, proxy, app.set);
  expectExit(failed, 3);
  expect(codesOf(failed)).toEqual(expect.arrayContaining(["changed-after-restore", "source-released"]));
  await expectHeld(target, "arriving");
});

test("a hold that something undoes in the source stops the migration before the target goes live", async () => {
  await begin();
  const proxy = await apiProxy(target, async (request) => {
    if (write(/hosts\/one\/status/)(request))
      await source.patch(await app.path("Farm/absent"), { spec: { paused: null } });
  });
  const failed = await work.migrate(source, proxy, app.set);
  expectExit(failed, 1);
  expect(failed.report.error).toMatchObject({ code: "hold-undone", message: expect.stringContaining("/absent") });
  await app.expectTrue(source);
});

test("waits for a busy object, holds one that appears meanwhile, and with --keep-held leaves the last step to `release`", async () => {
  await begin();
  const host = await app.path("Host/one");
  await source.patch(host, { metadata: { annotations: { busy: "" } } });
  const { apiVersion } = app.original("Farm/absent");
  const late = { apiVersion, kind: "Farm", metadata: { name: "late", namespace: app.namespace }, spec: { size: 1 } };
  let looks = 0;
  const proxy = await apiProxy(source, async ({ path }) => {
    if (path !== host || ++looks !== 2) return;
    await source.apply(late);
    await source.patch(host, { metadata: { annotations: { busy: null } }, spec: { rack: 5 } });
  });
  const kept = await work.migrate(proxy, target, app.set, "--keep-held");
  expectExit(kept, 0);
  expect(kept.report.heldInSource).toContain(app.id("farms/late"));
  expect(kept.report.held.sort()).toEqual(kept.report.heldInSource.sort());
  expect((await app.read(target, "Host/one")).spec.rack).toBe(5);
  expect(new Set((await app.record(source)).map(({ state }) => state))).toEqual(new Set(["migrated"]));

  expectExit(await work.release(target), 0);
  expect([(await source.read(late)).spec, (await target.read(late)).spec]).toEqual([
    { size: 1, paused: true },
    { size: 1 },
  ]);
});

test("a signal releases the source only while nothing in the target has been released", async () => {
  await begin({ gate: {} });
  const proxies = { source: await apiProxy(source), target: await apiProxy(target) };
  const stop = (side, at, signal) =>
    interrupt(work.migrate(proxies.source, proxies.target, app.set), proxies[side], at, { signal });

  for (const [side, at, signal, code] of [
    ["source", write(/PATCH .*farms\/absent/), "SIGINT", 130],
    ["source", write(/kubestow-holds/, /migrated/), "SIGTERM", 143],
  ]) {
    const stopped = await stop(side, at, signal);
    expectExit(stopped, code);
    expect(codesOf(stopped)).toContain("source-released");
    await app.expectTrue(source);
  }
  const late = await stop("target", write(/POST .*farms$/), "SIGINT");
  expectExit(late, 130);
  expect(codesOf(late)).toContain("source-held");
  await expectHeld(source, "migrated");
  expect(await Promise.all([source, target].map((one) => one.find(leasePath(work.stateNamespace))))).toEqual([
    undefined,
    undefined,
  ]);
});

test("a run whose record another has taken over neither overwrites it nor releases the source", async () => {
  await begin();
  const proxy = await apiProxy(target, async (request) => {
    if (!write(/hosts\/one\/status/)(request)) return;
    const holds = (await app.record(source)).map((hold) => ({ ...hold, state: "migrated", movedTo: "elsewhere" }));
    await source.patch(recordPath(work.stateNamespace), {
      data: { "holds.json": JSON.stringify({ version: 1, holds }) },
    });
  });
  expect((await work.migrate(source, proxy, app.set)).report.error.code).toBe("lock-lost");
  await expectHeld(source, "migrated");
  const before = await revisions(source, app.scene);
  expect((await work.migrate(source, target, app.set)).report.error.code).toBe("source-held");
  expect(await revisions(source, app.scene)).toEqual(before);
});

test("finishes after SIGKILL at each phase, and waits out the two dead locks at once", async () => {
  await begin({ gate: {} });
  const proxies = { source: await apiProxy(source), target: await apiProxy(target) };
  const migrate = () => work.migrate(proxies.source, proxies.target, app.set);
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
    await dropLocks(work.stateNamespace, source, target);
    await interrupt(migrate(), proxies[side], at);
  }

  proxies.source.log.length = 0;
  let hadLookedAtTarget;
  const isLease = ({ path }) => path === leasePath(work.stateNamespace);
  proxies.target.log.length = 0;
  proxies.source.hook = (request) => {
    if (request.isWrite && isLease(request)) hadLookedAtTarget ??= proxies.target.log.some(isLease);
  };
  expectExit(await migrate(), 0);
  expect(hadLookedAtTarget).toBe(true);
  await app.expectTrue(target);
  await expectHeld(source, "migrated");
  const history = await app.watchers.source.history();
  expect(valuesOf(history, app.key("Farm/absent"), isHeld)).toEqual([false, true]);
});
