// A migration whose source goes on living, or which is stopped.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import {
  apiProxy,
  CLI,
  codesOf,
  dropLocks,
  expectComplete,
  expectExit,
  expectFailure,
  interrupt,
  recordOf,
  sharedClusters,
  start,
  warned,
  write,
} from "../support/index.js";
import { actingBefore, byName, CRON_JOBS, cronJob, password, scene, takingLock } from "./support.js";

const { source, target } = sharedClusters();
const creatingCronJob = write(/POST .*cronjobs$/);

/** CronJobs of these names and a Secret, in the source. */
async function application(...names) {
  const app = await scene(source, target);
  await source.apply([...names.map((name) => cronJob(app.namespace, name)), password(app.namespace, "db", "first")]);
  return {
    ...app,
    set: app.select([CRON_JOBS, "secrets"]),
    path: (name) => source.pathOf(cronJob(app.namespace, name)),
  };
}

test.concurrent("changes in the source are carried over in another round, and a deletion is named", async () => {
  const { work, namespace, set, id, path, passwords, suspended } = await application("edited", "deleted");
  const proxy = await actingBefore(target, takingLock(work), async () => {
    await source.apply([cronJob(namespace, "created"), password(namespace, "db", "rotated")]);
    await source.patch(await path("edited"), { spec: { startingDeadlineSeconds: 7 } });
    await source.delete(await path("deleted"));
  });
  const run = expectExit(await work.migrate(source, proxy, set), 3);
  expect(warned(run, "source-changed").map((one) => one.id)).toEqual([id(CRON_JOBS, "deleted")]);
  expect(await passwords(target)).toEqual({ db: "rotated" });
  expect((await target.get(await path("edited"))).spec.startingDeadlineSeconds).toBe(7);
  expect(await suspended(target)).toEqual({ created: false, edited: false, deleted: true });
  expect(await suspended(source)).toEqual({ created: true, edited: true });

  await target.delete(await path("deleted"));
  expectComplete(await work.migrate(source, target, set));
  expect(await recordOf(target, work.stateNamespace)).toBeUndefined();
});

test.concurrent("changes that never end are named, and a rerun carries them over", async () => {
  const { work, namespace, set, id, passwords, suspended } = await application("report");
  let rotations = 0;
  const proxy = await apiProxy(target, async (request) => {
    if (write(/\/secrets/, /"password"/)(request))
      await source.apply(password(namespace, "db", `rotation ${++rotations}`));
  });
  const run = expectExit(await work.migrate(source, proxy, set), 3);
  expect(warned(run, "source-changed").map((one) => one.id)).toEqual([id("secrets", "db")]);
  expect([await passwords(source), await passwords(target)]).toEqual([{ db: "rotation 3" }, { db: "rotation 2" }]);
  expect([await suspended(source), await suspended(target)]).toEqual([{ report: true }, { report: false }]);

  expectComplete(await work.migrate(source, target, set, "--yes"));
  expect(await passwords(target)).toEqual({ db: "rotation 3" });
});

test.concurrent("a hold that is undone after the first stage stops the run before that object is released", async () => {
  const { work, match, select, id, path, suspended } = await application("early", "late");
  const set = select([CRON_JOBS], { stages: [{ name: "first", match: [{ ...match(CRON_JOBS), names: ["early"] }] }] });
  let seen;
  const proxy = await actingBefore(target, write(/POST .*cronjobs$/, /"name":"late"/), async () => {
    seen = await suspended(target);
    await source.patch(await path("late"), { spec: { suspend: false } });
  });
  const run = await work.migrate(source, proxy, set);
  expect(seen).toEqual({ early: false });
  expectFailure(run, 1, "hold-undone", id(CRON_JOBS, "late"));
  expect(await suspended(source)).toEqual({ early: true, late: false });
  expect(await suspended(target)).toEqual({ early: false, late: true });
  expect(run.report.held).toEqual([id(CRON_JOBS, "late")]);
  expect(run.report.heldInSource).toContain(id(CRON_JOBS, "early"));
});

test.concurrent("a record of holds that needs several ConfigMaps is released on SIGTERM, and migrates", async () => {
  const { work, namespace, match } = await scene(source, target);
  // The record keeps each true value. Random ones fill it as thousands of names would, with far fewer requests.
  const random = (length) => randomBytes(length / 2).toString("hex");
  const values = Object.fromEntries(Array.from({ length: 40 }, () => [random(252), random(48_000)]));
  const path = `/api/v1/namespaces/${namespace}/configmaps`;
  for (const [name, mode] of Object.entries(values))
    await source.create(path, { metadata: { name, labels: { app: "large" } }, data: { mode } });
  const large = { ...match("configmaps"), labels: "app=large" };
  const set = { include: [large], restore: { holds: [{ match: large, merge: { data: { mode: "paused" } } }] } };
  const modes = (cluster) => byName(cluster, `${path}?labelSelector=app`, ({ data }) => data.mode);
  const recordSize = async (cluster) => {
    const maps = await cluster.list(`/api/v1/namespaces/${work.stateNamespace}/configmaps`);
    return maps.filter(({ metadata }) => metadata.name.startsWith("kubestow-holds")).length;
  };

  const proxy = await apiProxy(target);
  const stopped = await interrupt(work.migrate(source, proxy, set), proxy, write(RegExp(`POST ${path}$`)), {
    signal: "SIGTERM",
  });
  expectFailure(stopped, 143, "interrupted");
  expect([codesOf(stopped), stopped.report.heldInSource]).toEqual([expect.arrayContaining(["source-released"]), []]);
  expect([await modes(source), await recordSize(source)]).toEqual([values, 0]);

  expect(expectComplete(await work.migrate(source, target, set)).report.heldInSource).toHaveLength(40);
  expect([await modes(target), await recordSize(target)]).toEqual([values, 0]);
  expect([new Set(Object.values(await modes(source))), await recordSize(source)]).toEqual([new Set(["paused"]), 3]);

  expectComplete(await work.release(source, "--force"));
  expect([await modes(source), await recordSize(source)]).toEqual([values, 0]);
});

test.concurrent("a second signal ends the run at once, with a report of what stays held", async () => {
  const { work, set, id, suspended } = await application("a", "b");
  const [from, to] = await Promise.all([apiProxy(source), apiProxy(target)]);
  const running = work.migrate(from, to, set);
  from.hook = async (request) => {
    if (!write(/PATCH .*cronjobs/, /"suspend":false/)(request)) return undefined;
    // The first signal has been heard, and the source does not answer the release.
    from.hook = () => running.then(() => "reset");
    running.kill("SIGINT");
    return from.hook();
  };
  const run = await interrupt(running, to, creatingCronJob, { signal: "SIGTERM" });
  expectFailure(run, 143, "interrupted");
  expect(run.report.heldInSource.sort()).toEqual([id(CRON_JOBS, "a"), id(CRON_JOBS, "b")]);
  expect(run.report.undo.archive).toEqual(expect.any(String));
  expect(await suspended(source)).toEqual({ a: true, b: true });

  await dropLocks(work.stateNamespace, source, target);
  expectComplete(await work.release(source, "--force"));
  expect(await suspended(source)).toEqual({ a: false, b: false });
});

(existsSync("/dev/full") ? test.concurrent : test.skip)("a full disk under stderr changes nothing", async () => {
  const { work, set, id, suspended } = await application("report");
  const proxy = await apiProxy(target);
  function migrate() {
    const args = ["migrate", "--set", work.set(set), "-i", "key.txt", "--to-kubeconfig", proxy.kubeconfig];
    const flags = ["--state-namespace", work.stateNamespace, "-o", "json"];
    const line = ["-c", 'exec "$@" 2>/dev/full', "sh", process.execPath, CLI, ...args, ...flags];
    const { done, ...rest } = start("sh", line, { cluster: source, cwd: work.cwd });
    return Object.assign(done, rest);
  }
  const stopped = expectExit(await interrupt(migrate(), proxy, creatingCronJob, { signal: "SIGTERM" }), 143);
  expect(stopped.report).toMatchObject({ error: { code: "interrupted" }, heldInSource: [] });
  expect(await suspended(source)).toEqual({ report: false });

  expect(expectComplete(await migrate()).report.heldInSource).toEqual([id(CRON_JOBS, "report")]);
  expect([await suspended(source), await suspended(target)]).toEqual([{ report: true }, { report: false }]);
});
