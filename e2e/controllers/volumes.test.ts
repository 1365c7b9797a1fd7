import { cpSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { accountIn, untilInForce } from "../chart/support.js";
import {
  apiProxy,
  codesOf,
  dropLocks,
  eventually,
  expectComplete,
  expectExit,
  interrupt,
  scope,
  warned,
  workload,
  write,
} from "../support/index.js";
import { claimIn, contentsOf, deleteNamespace, openScene, remove, schedule, untilReady } from "./volumes/scene.js";
import { PATIENCE, SNAPSHOT_API } from "./volumes/storage.js";

let source, target, storage, withData, withSnapshot, catchUp, abandon, open;
beforeAll(async () => {
  ({ source, target, storage, withData, withSnapshot, catchUp, abandon, open } = await openScene());
});

const MADE = ["source create disk"];
const CUT = [...MADE, "source create snapshot"];
const setOf = (app) => app.select("persistentvolumeclaims", "volumesnapshots.snapshot.storage.k8s.io");
const read = async (cluster, claim) => (await storage.diskOf(cluster, claim)).read();
const until = (check) => eventually(check, PATIENCE);
const expectNoChange = (run) => expect(expectComplete(run).report.counts).toMatchObject({ created: 0, updated: 0 });

describe("disks", () => {
  /** The control for each of these: the same objects, written to the target as they are. */
  async function copyPlainly(app) {
    const { apiVersion, kind, metadata, spec } = app.disk.volume;
    const claimRef = { namespace: app.namespace, name: "data" };
    await target.apply([
      app.home,
      {
        apiVersion,
        kind,
        metadata: { name: metadata.name, annotations: metadata.annotations },
        spec: { ...spec, claimRef },
      },
    ]);
    await target.apply([claimIn(app.namespace, "data", { volumeName: metadata.name })]);
    expect(await read(target, app.claim)).toBe("monday");
  }

  test.concurrent("a migration, killed and rerun, makes no disk, and only the target can delete the disk or a snapshot", async () => {
    const [work, app, proxy] = [await open(), await withData(), await apiProxy(target)];
    const snapshot = await withSnapshot(app);
    await interrupt(work.migrate(source, proxy, setOf(app)), proxy, write(/POST .*persistentvolumes$/));
    await dropLocks(work.stateNamespace, source, target);
    expectComplete(await work.migrate(source, target, setOf(app)));
    await untilReady(target, snapshot);

    await Promise.all([abandon(source, app), catchUp(target)]);
    expect([await read(target, app.claim), app.log(), app.snapshots().length]).toEqual(["monday", CUT, 1]);
    await abandon(target, app);
    expect(app.log().slice(2).sort()).toEqual(["target delete disk", "target delete snapshot"]);
  });

  test.concurrent("after a migration and one back, only the source can", async () => {
    const [work, app] = [await open(), await withData({ storageClassName: "delayed" })];
    await withSnapshot(app);
    expectComplete(await work.migrate(source, target, setOf(app)));
    expectComplete(await work.migrate(target, source, setOf(app)));
    await abandon(target, app);
    expect([await read(source, app.claim), app.log()]).toEqual(["monday", CUT]);
    await abandon(source, app);
    expect(app.log().slice(2).sort()).toEqual(["source delete disk", "source delete snapshot"]);
  });

  test.concurrent("control: after plain writes, deleting the source's namespace destroys the target's disk, and the snapshot", async () => {
    const app = await withData();
    await withSnapshot(app);
    await copyPlainly(app);
    await abandon(source, app);
    expect([await read(target, app.claim), app.snapshots()]).toEqual(["deleted", []]);
  });

  test.concurrent("a StatefulSet arrives after its claim; the control, written first, makes a new disk", async () => {
    const [work, app] = [await open(), scope("app")];
    const claim = claimIn(app.namespace, "data-db-0");
    const set = workload("StatefulSet", app.namespace, "db");
    set.spec.volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim.spec }];
    await source.apply([app.home, set]);
    (await storage.diskOf(source, claim)).write("monday");
    expectComplete(await work.migrate(source, target, app.select("statefulsets", "persistentvolumeclaims")));
    await until(async () => Boolean(await target.read(app.make("v1", "Pod", "db-0"))));
    expect([await read(target, claim), storage.log(app.namespace)]).toEqual(["monday", MADE]);

    const plain = scope("app");
    await target.apply([plain.home, { ...set, metadata: { name: "db", namespace: plain.namespace } }]);
    expect(await read(target, claimIn(plain.namespace, "data-db-0"))).toBe("empty");
    expect(storage.log(plain.namespace)).toEqual(["target create disk"]);
  });

  test.concurrent("a VolumeSnapshot that was saved while a volume was made from it can be deleted in the target", async () => {
    const [work, app] = [await open(), await withData()];
    app.disk.write("", "busy");
    const snapshot = await withSnapshot(app);
    const dataSource = { apiGroup: "snapshot.storage.k8s.io", kind: "VolumeSnapshot", name: "mine" };
    await source.apply([claimIn(app.namespace, "second", { dataSource })]);
    await until(async () =>
      (await source.read(snapshot)).metadata.finalizers.some((one) => one.startsWith("provisioner.")),
    );
    const archive = await work.archive(source, app.select("volumesnapshots.snapshot.storage.k8s.io"));
    expectComplete(await work.restore(target, archive, "--yes"));
    await untilReady(target, snapshot);
    await remove(target, snapshot);
    await until(async () => !(await target.read(snapshot)));
    expect(app.log()).toEqual(CUT);
  });

  test.concurrent("a restore in another cluster makes no disk, and can delete it only after --volumes take", async () => {
    const [work, app] = [await open(), await withData()];
    const snapshot = await withSnapshot(app);
    const archive = await work.archive(source, setOf(app));
    expectComplete(await work.restore(target, archive, "--yes"));
    await untilReady(target, snapshot);
    expect(await read(target, app.claim)).toBe("monday");
    await catchUp(target);
    expectNoChange(await work.restore(target, archive));
    expectExit(await work.run(target, "diff", archive, "-i", "key.txt"), 0);
    await abandon(target, app);
    expect([app.disk.read(), app.log()]).toEqual(["monday", CUT]);

    // The content has outlived its VolumeSnapshot. The warning says to delete it.
    expect(codesOf(expectExit(await work.restore(target, archive, "--yes"), 3))).toContain("snapshot-unbound");
    await remove(target, (await contentsOf(target, app.namespace))[0]);
    await until(async () => (await contentsOf(target, app.namespace)).length === 0);
    expectComplete(await work.restore(target, archive, "--volumes", "take", "--yes"));
    await untilReady(target, snapshot);
    expect([await read(target, app.claim), app.log()]).toEqual(["monday", CUT]);
    await abandon(target, app);
    expect(app.log().slice(2).sort()).toEqual(["target delete disk", "target delete snapshot"]);
  });

  test.concurrent("a copy, and --volumes fresh, get an empty disk, and delete only that", async () => {
    const [work, app] = [await open(), await withData()];
    await withSnapshot(app);
    const archive = await work.archive(source, setOf(app));
    const copies = [
      [target, app.namespace, "--copy"],
      [source, `${app.namespace}-copy`, "--map-namespace", `${app.namespace}=${app.namespace}-copy`],
    ];
    const disks = [];
    for (const [cluster, namespace, ...flags] of copies) {
      expectComplete(await work.restore(cluster, archive, ...flags));
      disks.push(await storage.diskOf(cluster, claimIn(namespace, "data")));
    }
    expect(disks.map((disk) => disk.read())).toEqual(["empty", "empty"]);
    await Promise.all(copies.map(([cluster, namespace], at) => abandon(cluster, { namespace, disk: disks[at] })));
    expect([...disks, app.disk].map((disk) => disk.read())).toEqual(["deleted", "deleted", "monday"]);

    expectComplete(await work.restore(target, archive, "--resource", "pvc", "--volumes", "fresh"));
    expect([await read(target, app.claim), app.disk.read()]).toEqual(["empty", "monday"]);
    expect(app.log()).toEqual([...CUT, "target create disk", "target delete disk", "target create disk"]);
  });

  test.concurrent("control: deleting a copy of plain writes destroys the original's disk", async () => {
    const app = await withData();
    await copyPlainly(app);
    await abandon(target, app);
    expect([await read(source, app.claim), app.log()]).toEqual(["deleted", [...MADE, "target delete disk"]]);
  });
});

describe("a backup's snapshots", () => {
  const backUp = (work, app, cluster = source, ...flags) =>
    work.backup(cluster, "cluster", "-n", app.namespace, "--snapshot-volumes", "--store", "store", ...flags);
  const saved = async (running) => {
    const { archive, snapshots } = expectComplete(await running).report;
    return { archive, handle: snapshots[0].handle };
  };
  const restore = (work, cluster, archive, ...flags) =>
    work.restore(cluster, archive, "--volumes", "snapshot", "--snapshot-timeout", "3m", ...flags);
  const forget = (work, cluster, store = "store") =>
    work.run(cluster, "forget", "--store", store, "--keep-last", "1", "-o", "json");

  // The control is above: a VolumeSnapshot that kubestow has not retained goes with its namespace.
  test.concurrent("outlive the namespace, give both clusters the files as they were, and go with the last copy of the archive", async () => {
    const [work, app, proxy] = [await open(), await withData({ volumeMode: "Block" }), await apiProxy(target)];
    const older = await saved(backUp(work, app));
    app.disk.write("tuesday");
    const newer = await saved(backUp(work, app));
    await abandon(source, app);
    expect([app.disk.read(), app.snapshots()]).toEqual(["deleted", [older.handle, newer.handle].sort()]);

    await interrupt(restore(work, proxy, older.archive), proxy, write(/POST .*volumesnapshots$/));
    await dropLocks(work.stateNamespace, target);
    for (const cluster of [target, source]) expectComplete(await restore(work, cluster, older.archive));
    expect([await read(source, app.claim), await read(target, app.claim)]).toEqual(["monday", "monday"]);
    expectNoChange(await restore(work, target, older.archive));
    await deleteNamespace(target, app.namespace);

    cpSync(join(work.cwd, "store"), join(work.cwd, "mirror"), { recursive: true });
    expectComplete(await forget(work, source, "mirror"));
    expect(codesOf(expectExit(await forget(work, target), 3))).toContain("snapshots-remain");
    expect(app.snapshots()).toContain(older.handle);
    expectComplete(await forget(work, source));
    expect([app.snapshots(), await read(source, app.claim)]).toEqual([[newer.handle], "monday"]);
    expect(await contentsOf(source, app.namespace)).toHaveLength(1);
    expect(app.log().filter((line) => line.startsWith("target"))).toEqual(["target create disk", "target delete disk"]);
  });

  test.concurrent("stay while a restored claim waits for its pod; the control removes one as the manual says", async () => {
    const [work, app] = [await open(), await withData({ storageClassName: "delayed" })];
    const older = await saved(backUp(work, app));
    app.disk.write("tuesday");
    const newer = await saved(backUp(work, app));
    const copy = claimIn(`${app.namespace}-copy`, "data");
    expectComplete(
      await restore(work, source, older.archive, "--map-namespace", `${app.namespace}=${copy.metadata.namespace}`),
    );
    expect(codesOf(expectExit(await forget(work, source), 3))).toContain("snapshots-remain");
    await schedule(source, copy);
    expect(await read(source, copy)).toBe("monday");
    expectComplete(await forget(work, source));
    expect([app.snapshots(), await contentsOf(source, copy.metadata.namespace)]).toEqual([[newer.handle], []]);

    expectComplete(await restore(work, target, newer.archive));
    const [{ metadata }] = await contentsOf(source, app.namespace);
    await source.kubectl(
      "patch",
      "volumesnapshotcontent",
      metadata.name,
      "--type=merge",
      '-p={"spec":{"deletionPolicy":"Delete"}}',
    );
    const label = `kubestow/archive=${metadata.labels["kubestow/archive"]}`;
    await source.kubectl("delete", "volumesnapshots,volumesnapshotcontents", "-A", "-l", label);
    await schedule(target, app.claim);
    const events = () => target.list(`/api/v1/namespaces/${app.namespace}/events`);
    await until(async () => (await events()).some(({ message }) => message.includes("no such snapshot")));
    expect(app.snapshots()).toEqual([]);

    const lost = await work.restore(
      source,
      newer.archive,
      "--volumes",
      "snapshot",
      "--snapshot-timeout",
      "2s",
      "--map-namespace",
      `${app.namespace}=${app.namespace}-late`,
    );
    expect(codesOf(expectExit(lost, 3))).toContain("not-provisioned");
  });

  async function expectNoneLeft(app) {
    expect([app.snapshots(), await contentsOf(source, app.namespace)]).toEqual([[], []]);
    // The snapshot controller's own finalizer would keep the claim for ever.
    await until(async () => (await source.read(app.claim)).metadata.finalizers.length === 1);
  }

  test.concurrent.each([
    ["refuses", "refuse", MADE],
    ["never finishes", "slow", [...CUT, "source delete snapshot"]],
  ])("are not left where the driver %s one", async (_, fault, log) => {
    const [work, app] = [await open(), await withData()];
    app.disk.write("", fault);
    // The backup is kept waiting until the driver has answered.
    const hasAnswered = async () => (await contentsOf(source, app.namespace)).some(({ status }) => status);
    const proxy = await apiProxy(source, async (request, forward) => {
      if (!write(/POST .*volumesnapshots$/)(request)) return;
      await forward();
      await until(hasAnswered);
    });
    const run = expectExit(await backUp(work, app, proxy, "--snapshot-timeout", "1s"), 3);
    expect([warned(run, "snapshot-failed").length, warned(run, "snapshots-remain"), app.log()]).toEqual([1, [], log]);
    await expectNoneLeft(app);
  });

  test.concurrent.each([
    ["asks for one", write(/POST .*volumesnapshots$/)],
    ["retains one", write(/PATCH .*contents/, /Retain/)],
  ])("are not left by a backup that gets SIGTERM as it %s", async (_, at) => {
    const [work, app, proxy] = [await open(), await withData(), await apiProxy(source)];
    expectExit(await interrupt(backUp(work, app, proxy), proxy, at, { signal: "SIGTERM" }), 143);
    await expectNoneLeft(app);
    expect(readdirSync(join(work.cwd, "store"))).toEqual([]);
  });

  test.concurrent("are not left where the sidecar sees the deletion before it has noted the driver's answer", async () => {
    const [work, app] = [await open(), await withData()];
    const annotations = { "snapshot.storage.kubernetes.io/volumesnapshot-being-created": "yes" };
    const proxy = await apiProxy(source, async (request) => {
      if (write(/PATCH .*contents/, /Retain/)(request)) return { status: 403, body: { message: "refused" } };
      if (!write(/DELETE .*volumesnapshots\//)(request)) return undefined;
      // The sidecar removes its annotation when it sees the deletion, and does not look again by itself.
      const [{ metadata }] = await contentsOf(source, app.namespace);
      await source.patch(`/apis/${SNAPSHOT_API}/volumesnapshotcontents/${metadata.name}`, {
        metadata: { annotations },
      });
      return undefined;
    });
    const run = expectExit(await backUp(work, app, proxy), 3);
    expect([warned(run, "snapshots-remain"), app.log()]).toEqual([[], [...CUT, "source delete snapshot"]]);
    await expectNoneLeft(app);
  });

  test.concurrent("control: SIGKILL leaves one, which on Linux the next backup removes", async () => {
    const [work, app, proxy] = [await open(), await withData(), await apiProxy(source)];
    await interrupt(backUp(work, app, proxy), proxy, write(/PATCH .*contents/, /Retain/));
    const left = app.snapshots();
    expect(left).toHaveLength(1);
    const { handle } = await saved(backUp(work, app));
    expect(app.snapshots()).toEqual([handle, ...(process.platform === "linux" ? [] : left)].sort());
  });

  test.concurrent("can be taken and removed with the roles of `sets rbac --snapshot-volumes`, and not with the plain ones", async () => {
    const [work, app] = [await open(), await withData()];
    const set = work.set({ include: [{ resources: ["persistentvolumeclaims"], namespaces: [app.namespace] }] });
    const accountWith = async (name, ...flags) => {
      const args = ["--name", name, "--service-account", `default:${name}`, "--state-namespace", work.stateNamespace];
      const { stdout } = expectExit(await work.run(source, "sets", "rbac", set, ...args, ...flags), 0);
      const roles = parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? []);
      await source.apply([
        { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: "default" } },
        ...roles,
      ]);
      await untilInForce(source, roles);
      return accountIn(source, "default", name);
    };
    const [reader, writer] = [await accountWith("reader"), await accountWith("writer", "--snapshot-volumes")];
    const refused = await work.backup(reader, set, "--snapshot-volumes", "--store", "other");
    expect(codesOf(expectExit(refused, 3))).toContain("snapshot-failed");
    const keepOne = () => saved(work.backup(writer, set, "--snapshot-volumes", "--keep-last", "1"));
    await keepOne();
    const { handle } = await keepOne();
    expect([app.snapshots(), app.log()]).toEqual([
      [handle],
      [...CUT, "source create snapshot", "source delete snapshot"],
    ]);
  });
});
