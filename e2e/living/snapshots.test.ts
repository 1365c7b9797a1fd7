import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { accountIn, untilInForce } from "../chart/support.js";
import { FolderDriver, GROUP, snapshotClass, storageClass } from "../support/csi-driver.js";
import {
  apiProxy,
  codesOf,
  expectComplete,
  expectExit,
  freshPair,
  interrupt,
  loadCrds,
  onCleanUp,
  resultOf,
  scope,
  scratch,
  sharedData,
  withSharedData,
  workspace,
  write,
} from "../support/index.js";
import { untilPhase } from "./support.js";

withSharedData.describe("with the real snapshot CRDs, and a driver whose disks are folders", () => {
  const driver = new FolderDriver(scratch());
  let source;
  let target;

  beforeAll(async () => {
    ({ source, target } = await freshPair());
    for (const cluster of [source, target]) {
      await loadCrds(cluster, sharedData("projects/snapshotter/20-crds.yaml"));
      await cluster.apply([storageClass(), snapshotClass()]);
      onCleanUp(driver.serve(cluster));
    }
  });

  const rowsOf = async (cluster, claim) => join(driver.diskOf(await cluster.read(claim)), "rows");
  const read = async (cluster, claim) => readFileSync(await rowsOf(cluster, claim), "utf8");
  const contentsOf = async ({ namespace }) =>
    (await source.list(`/apis/${GROUP}/v1/volumesnapshotcontents`)).filter(
      ({ spec }) => spec.volumeSnapshotRef.namespace === namespace,
    );

  async function withData() {
    const app = scope("snap");
    const spec = {
      accessModes: ["ReadWriteOnce"],
      storageClassName: "folders",
      resources: { requests: { storage: "1Gi" } },
    };
    const claim = app.make("v1", "PersistentVolumeClaim", "data", { spec });
    await source.apply([app.home, claim]);
    await untilPhase(source, claim, "Bound");
    writeFileSync(await rowsOf(source, claim), "monday");
    return { ...app, claim, claimId: app.id("persistentvolumeclaims", "data") };
  }

  test("the data comes back in a copy, in another cluster and after its namespace, until retention frees it", async () => {
    const [work, app] = [await workspace(), await withData()];
    const backUp = () => work.backup(source, "cluster", "-n", app.namespace, "--snapshot-volumes", "--store", "store");
    const { archive, snapshots } = expectComplete(await backUp()).report;
    writeFileSync(await rowsOf(source, app.claim), "tuesday");
    const restore = async (cluster, ...flags) =>
      expectComplete(await work.restore(cluster, archive, "--volumes", "snapshot", ...flags));

    const copy = { ...app.claim, metadata: { name: "data", namespace: `${app.namespace}-copy` } };
    await restore(source, "--map-namespace", `${app.namespace}=${copy.metadata.namespace}`);
    const foreseen = await restore(target, "--dry-run");
    expect((await restore(target)).report.counts).toEqual(foreseen.report.counts);
    expect([await read(source, copy), await read(target, app.claim), await read(source, app.claim)]).toEqual([
      "monday",
      "monday",
      "tuesday",
    ]);
    expect((await restore(target)).report.counts).toMatchObject({ created: 0, updated: 0 });

    const homes = [app.namespace, copy.metadata.namespace];
    await Promise.all([
      source.kubectl("delete", "namespace", ...homes),
      target.kubectl("delete", "namespace", homes[0]),
    ]);
    expect(resultOf(await restore(source), app.claimId).outcome).toBe("created");
    expect(await read(source, app.claim)).toBe("monday");

    const newer = expectComplete(await backUp()).report;
    expect(Object.keys(newer.resources).filter((kind) => /^volumesnapshot(s|contents)\./.test(kind))).toEqual([]);
    const forget = (cluster) => work.run(cluster, "forget", "--store", "store", "--keep-last", "1", "-o", "json");
    expect(codesOf(expectExit(await forget(undefined), 3))).toContain("snapshots-remain");
    expect(driver.snapshots()).toContain(snapshots[0].handle);
    expectComplete(await forget(source));
    expect(driver.snapshots()).toEqual([newer.snapshots[0].handle]);
    expect(await contentsOf(app)).toHaveLength(1);
    expect(await read(source, app.claim)).toBe("monday");
  });

  test("a backup that is ended by SIGTERM leaves no snapshot behind", async () => {
    const [work, app, proxy, before] = [
      await workspace(),
      await withData(),
      await apiProxy(source),
      driver.snapshots(),
    ];
    const running = work.backup(proxy, "cluster", "-n", app.namespace, "--snapshot-volumes", "--store", "store");
    expectExit(await interrupt(running, proxy, write(/PATCH .*contents/, /Retain/), { signal: "SIGTERM" }), 143);
    expect([driver.snapshots(), await contentsOf(app), readdirSync(join(work.cwd, "store"))]).toEqual([before, [], []]);
  });

  test("on Linux, the next backup removes what a killed one left", async () => {
    const [work, app, proxy, before] = [
      await workspace(),
      await withData(),
      await apiProxy(source),
      driver.snapshots(),
    ];
    const backUp = (cluster) => work.backup(cluster, "cluster", "-n", app.namespace, "--snapshot-volumes");
    await interrupt(backUp(proxy), proxy, write(/PATCH .*contents/, /Retain/));
    const [left] = driver.snapshots().filter((handle) => !before.includes(handle));
    const { snapshots } = expectComplete(await backUp(source)).report;
    const expected = [...before, snapshots[0].handle, ...(process.platform === "linux" ? [] : [left])];
    expect([typeof left, driver.snapshots().sort()]).toEqual(["string", expected.sort()]);
  });

  test("the roles of `sets rbac --snapshot-volumes` allow taking and removing them, and the plain ones do not", async () => {
    const [work, app] = [await workspace(), await withData()];
    const set = work.set({ include: [{ resources: ["persistentvolumeclaims"], namespaces: [app.namespace] }] });
    const accountWith = async (name, ...flags) => {
      const args = ["--name", name, "--service-account", `default:${name}`, ...flags];
      const { stdout } = expectExit(await work.run(source, "sets", "rbac", set, ...args), 0);
      const roles = parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? []);
      await source.apply([
        { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: "default" } },
        ...roles,
      ]);
      await untilInForce(source, roles);
      return accountIn(source, "default", name);
    };
    const [reader, writer] = [await accountWith("reader"), await accountWith("writer", "--snapshot-volumes")];
    const refused = expectExit(await work.backup(reader, set, "--snapshot-volumes", "--store", "other"), 3);
    expect(refused.report.warnings).toContainEqual(
      expect.objectContaining({ code: "snapshot-failed", id: app.claimId }),
    );

    const backUp = async () => expectComplete(await work.backup(writer, set, "--snapshot-volumes", "--keep-last", "1"));
    const [older, newer] = [await backUp(), await backUp()].map(({ report }) => report.snapshots[0].handle);
    expect([older, newer].map((handle) => driver.snapshots().includes(handle))).toEqual([false, true]);
    expect(await contentsOf(app)).toHaveLength(1);
  });
});
