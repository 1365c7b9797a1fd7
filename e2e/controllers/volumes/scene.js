// @ts-check
// Two clusters on one storage system, and what the tests do to them as an operator would.
import { eventually, freshPair, make, scope, unique, workspace } from "../../support/index.js";
import { PATIENCE, SNAPSHOT_API, Storage } from "./storage.js";

/** @type {(namespace: string, name: string, spec?: object) => any} */
export const claimIn = (namespace, name, spec) =>
  make("v1", "PersistentVolumeClaim", namespace, name, {
    spec: {
      accessModes: ["ReadWriteOnce"],
      storageClassName: "folders",
      resources: { requests: { storage: "1Gi" } },
      ...spec,
    },
  });

/** @type {(cluster: any, object: object) => Promise<unknown>} */
export const remove = async (cluster, object) => cluster.delete(await cluster.pathOf(object));

/** Returns once it is gone, so every finalizer in it has been served. @type {(cluster: any, name: string) => Promise<void>} */
export async function deleteNamespace(cluster, name) {
  await cluster.delete(`/api/v1/namespaces/${name}`);
  await eventually(async () => !(await cluster.find(`/api/v1/namespaces/${name}`)), PATIENCE);
}

/** No scheduler runs. This is what it does for a claim's first pod. @type {(cluster: any, claim: object) => Promise<unknown>} */
export const schedule = async (cluster, claim) =>
  cluster.patch(await cluster.pathOf(claim), {
    metadata: { annotations: { "volume.kubernetes.io/selected-node": "one" } },
  });

/** @type {(cluster: any, snapshot: object) => Promise<unknown>} */
export const untilReady = (cluster, snapshot) =>
  eventually(async () => (await cluster.read(snapshot)).status?.readyToUse === true, PATIENCE);

/** @type {(cluster: any, namespace: string) => Promise<any[]>} */
export const contentsOf = async (cluster, namespace) =>
  (await cluster.list(`/apis/${SNAPSHOT_API}/volumesnapshotcontents`)).filter(
    (/** @type {any} */ { spec }) => spec.volumeSnapshotRef.namespace === namespace,
  );

export async function openScene() {
  const { source, target } = await freshPair();
  const storage = new Storage();
  await Promise.all([storage.serve(source, "source"), storage.serve(target, "target")]);

  /** A namespace in the source with the claim `data`, which has "monday" on it. @param {{ storageClassName?: string }} [spec] */
  async function withData(spec) {
    const app = scope("app");
    const claim = claimIn(app.namespace, "data", spec);
    await source.apply([app.home, claim]);
    if (spec?.storageClassName === "delayed") await schedule(source, claim);
    const disk = await storage.diskOf(source, claim);
    disk.write("monday");
    return {
      ...app,
      claim,
      disk,
      log: () => storage.log(app.namespace),
      snapshots: () => storage.snapshotsOf(app.namespace),
    };
  }

  /** A user's own VolumeSnapshot of `data`. @param {{ namespace: string }} app */
  async function withSnapshot({ namespace }) {
    const spec = { source: { persistentVolumeClaimName: "data" }, volumeSnapshotClassName: "folders" };
    const snapshot = make(SNAPSHOT_API, "VolumeSnapshot", namespace, "mine", { spec });
    await source.apply([snapshot]);
    await untilReady(source, snapshot);
    return snapshot;
  }

  /** Has a disk made and deleted, which shows that the provisioner has seen all that came before. @param {any} cluster */
  async function catchUp(cluster) {
    const canary = claimIn("default", unique("canary"));
    await cluster.apply([canary]);
    const disk = await storage.diskOf(cluster, canary);
    await remove(cluster, canary);
    await eventually(() => disk.read() === "deleted", PATIENCE);
  }

  /** Deletes a namespace, and waits until the provisioner could have deleted its disk. @type {(cluster: any, app: { namespace: string, disk: { volume: object } }) => Promise<void>} */
  async function abandon(cluster, { namespace, disk }) {
    await deleteNamespace(cluster, namespace);
    await eventually(async () => (await cluster.read(disk.volume))?.status.phase !== "Bound", PATIENCE);
    await catchUp(cluster);
  }

  const open = () => workspace({ ownLockIn: [source, target] });
  return { source, target, storage, withData, withSnapshot, catchUp, abandon, open };
}
