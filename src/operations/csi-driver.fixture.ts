// Stands in for the snapshot controller, a CSI driver and its two sidecars, on clusters in memory. Disks and snapshots are
// folders. It shares no code with the product, and follows the real ones, which run in e2e/controllers/volumes.test.ts.
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

export const DRIVER = "folders.example.test";
export const GROUP = "snapshot.storage.k8s.io";
export const [SNAPSHOTS, CONTENTS, SNAPSHOT_CLASSES] = ["s", "contents", "classes"].map(
  (ending) => `volumesnapshot${ending}.${GROUP}`,
);
const [CLAIMS, VOLUMES, CLASSES] = ["persistentvolumeclaims", "persistentvolumes", "storageclasses.storage.k8s.io"];
const [AS_SOURCE, BOUND, BEING_CREATED, BEING_DELETED] = [
  "as-source-protection",
  "bound-protection",
  "being-created",
  "being-deleted",
].map((ending) => `snapshot.storage.kubernetes.io/volumesnapshot-${ending}`);
const CONTENT_BOUND = "snapshot.storage.kubernetes.io/volumesnapshotcontent-bound-protection";

export const storageClass = (name = "folders", fields = {}) => ({
  ...{ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name } },
  ...{ provisioner: DRIVER, ...fields },
});

export const snapshotClass = (name = "folders", { isDefault = false, ...fields } = {}) => ({
  ...{ apiVersion: `${GROUP}/v1`, kind: "VolumeSnapshotClass" },
  metadata: { name, annotations: { "snapshot.storage.kubernetes.io/is-default-class": String(isDefault) } },
  ...{ driver: DRIVER, deletionPolicy: "Delete", ...fields },
});

const named = (objects, name, namespace) =>
  objects.find(({ metadata }) => metadata.name === name && metadata.namespace === namespace);
const referenceTo = ({ metadata: { namespace, name, uid } }) => ({ namespace, name, uid });

const finalizersOf = ({ metadata }) => metadata.finalizers ?? [];
const lacks = (object, ...names) => names.some((name) => !finalizersOf(object).includes(name));
// A controller touches only its own finalizers.
const adding = (object, ...names) => ({ metadata: { finalizers: [...new Set([...finalizersOf(object), ...names])] } });
const without = (object, ...names) => ({
  metadata: { finalizers: finalizersOf(object).filter((one) => !names.includes(one)) },
});

/** One storage system, which several clusters may share. */
export class FolderDriver {
  /** By a claim's name: the error with which its snapshots fail, or `null` for one that is cut and never ready. */
  faults = new Map();
  restoreSize = "1Gi";
  /** Asked before each content goes. The real sidecar takes most of a second for one. */
  mayDelete = () => true;

  constructor(folder) {
    this.folder = folder;
    for (const one of ["disks", "snapshots"]) mkdirSync(join(folder, one), { recursive: true });
  }

  /** The handles of the snapshots that exist. */
  snapshots = () => readdirSync(join(this.folder, "snapshots"));
  snapshot = (handle) => join(this.folder, "snapshots", handle);
  /** The folder of a bound claim. */
  diskOf = (claim) => join(this.folder, "disks", claim.spec.volumeName);

  /**
   * Takes each object one step further. `api` has `list(resource)`, and `create`, `patch`, `setStatus` and `delete`, which
   * take a resource and an object.
   */
  async sync(api) {
    const kinds = { snapshots: SNAPSHOTS, contents: CONTENTS, snapshotClasses: SNAPSHOT_CLASSES };
    const seen = {};
    for (const [key, resource] of Object.entries({ ...kinds, claims: CLAIMS, volumes: VOLUMES, classes: CLASSES }))
      seen[key] = await api.list(resource);
    for (const snapshot of seen.snapshots) await this.#syncSnapshot(api, snapshot, seen);
    for (const content of seen.contents) await this.#syncContent(api, content, seen);
    for (const claim of seen.claims) await this.#provision(api, claim, seen);
    for (const volume of seen.volumes) {
      const { csi, persistentVolumeReclaimPolicy: policy } = volume.spec;
      if (csi?.driver !== DRIVER || policy !== "Delete" || volume.status?.phase !== "Released") continue;
      rmSync(join(this.folder, "disks", csi.volumeHandle), { recursive: true, force: true });
      await api.delete(VOLUMES, volume);
    }
  }

  async #syncSnapshot(api, snapshot, seen) {
    const { metadata, spec, status } = snapshot;
    const name = spec.source.volumeSnapshotContentName ?? `snapcontent-${metadata.uid}`;
    const found = named(seen.contents, name);
    const ref = found?.spec.volumeSnapshotRef;
    const isForIt = ref?.name === metadata.name && ref.namespace === metadata.namespace;
    const content = isForIt && (ref.uid ?? metadata.uid) === metadata.uid ? found : undefined;
    const deletes = content?.spec.deletionPolicy === "Delete";
    if (metadata.deletionTimestamp) {
      const waitsForIt = (claim) =>
        claim.metadata.namespace === metadata.namespace &&
        claim.spec.dataSource?.name === metadata.name &&
        !claim.spec.volumeName;
      // It only waits for its content to go.
      if (deletes && content.metadata.deletionTimestamp && lacks(snapshot, AS_SOURCE)) return undefined;
      if (content && seen.claims.some(waitsForIt)) return undefined;
      if (content) await api.patch(CONTENTS, content, { metadata: { annotations: { [BEING_DELETED]: "yes" } } });
      if (deletes) await api.delete(CONTENTS, content);
      return api.patch(SNAPSHOTS, snapshot, without(snapshot, AS_SOURCE, ...(deletes ? [] : [BOUND])));
    }
    const finalizers = [AS_SOURCE, ...(deletes && status?.boundVolumeSnapshotContentName ? [BOUND] : [])];
    if (lacks(snapshot, ...finalizers)) await api.patch(SNAPSHOTS, snapshot, adding(snapshot, ...finalizers));
    if (!content && spec.source.persistentVolumeClaimName) return this.#createContent(api, snapshot, name, seen);
    if (!content) return api.setStatus(SNAPSHOTS, snapshot, { error: { message: "its content is missing or taken" } });
    if (!ref.uid) return api.patch(CONTENTS, content, { spec: { volumeSnapshotRef: { uid: metadata.uid } } });
    if (status?.readyToUse) return undefined;
    const { readyToUse = false, error = null } = content.status ?? {};
    const restoreSize = readyToUse ? this.restoreSize : null;
    return api.setStatus(SNAPSHOTS, snapshot, { boundVolumeSnapshotContentName: name, readyToUse, error, restoreSize });
  }

  #createContent(api, snapshot, name, { claims, snapshotClasses }) {
    const { metadata, spec, status } = snapshot;
    const claim = named(claims, spec.source.persistentVolumeClaimName, metadata.namespace);
    const { deletionPolicy, driver } = named(snapshotClasses, spec.volumeSnapshotClassName) ?? {};
    if (!claim || !driver || status?.readyToUse) return undefined;
    const source = { volumeHandle: claim.spec.volumeName };
    return api.create(CONTENTS, {
      ...{ apiVersion: `${GROUP}/v1`, kind: "VolumeSnapshotContent", metadata: { name } },
      spec: { deletionPolicy, driver, source, volumeSnapshotRef: referenceTo(snapshot) },
    });
  }

  async #syncContent(api, content, { claims }) {
    const { metadata, spec, status } = content;
    const snapshotHandle = spec.source.snapshotHandle ?? `snap-${metadata.uid}`;
    const folder = this.snapshot(snapshotHandle);
    if (metadata.deletionTimestamp) {
      const { [BEING_DELETED]: isDue, [BEING_CREATED]: isUnanswered } = metadata.annotations ?? {};
      const wasNeverBound = spec.source.snapshotHandle && !spec.volumeSnapshotRef.uid;
      if (!(wasNeverBound || (isDue && !isUnanswered)) || !this.mayDelete()) return undefined;
      if (spec.deletionPolicy === "Delete" && status?.snapshotHandle) rmSync(folder, { recursive: true, force: true });
      return api.patch(CONTENTS, content, without(content, CONTENT_BOUND));
    }
    if (spec.volumeSnapshotRef.uid && lacks(content, CONTENT_BOUND))
      await api.patch(CONTENTS, content, adding(content, CONTENT_BOUND));
    if (status?.readyToUse) return undefined;

    const { volumeHandle } = spec.source;
    const claim = volumeHandle && claims.find((one) => one.spec.volumeName === volumeHandle);
    const fault = this.faults.get(claim?.metadata.name);
    if (claim && !fault && !existsSync(folder)) cpSync(this.diskOf(claim), folder, { recursive: true });
    if (!existsSync(folder))
      return api.setStatus(CONTENTS, content, { readyToUse: false, error: { message: fault ?? "no such snapshot" } });
    // The sidecar keeps an earlier error until the snapshot is ready.
    const readyToUse = fault === undefined;
    return api.setStatus(CONTENTS, content, { snapshotHandle, readyToUse, ...(readyToUse && { error: null }) });
  }

  #provision(api, claim, { classes, volumes, snapshots, contents }) {
    const { metadata, spec } = claim;
    const name = `pvc-${metadata.uid}`;
    const { provisioner, volumeBindingMode } = named(classes, spec.storageClassName) ?? {};
    const waitsForPod =
      volumeBindingMode === "WaitForFirstConsumer" && !metadata.annotations?.["volume.kubernetes.io/selected-node"];
    if (spec.volumeName || provisioner !== DRIVER || waitsForPod || named(volumes, name)) return undefined;

    const disk = join(this.folder, "disks", name);
    if (spec.dataSource) {
      const { status } = named(snapshots, spec.dataSource.name, metadata.namespace) ?? {};
      const content = status?.readyToUse && named(contents, status.boundVolumeSnapshotContentName);
      const isTooSmall =
        Number.parseInt(spec.resources.requests.storage, 10) < Number.parseInt(status?.restoreSize, 10);
      if (!content || isTooSmall || !existsSync(this.snapshot(content.status.snapshotHandle))) return undefined;
      cpSync(this.snapshot(content.status.snapshotHandle), disk, { recursive: true });
    }
    mkdirSync(disk, { recursive: true });
    return api.create(VOLUMES, {
      ...{ apiVersion: "v1", kind: "PersistentVolume", metadata: { name } },
      spec: {
        ...{ accessModes: spec.accessModes, storageClassName: spec.storageClassName, claimRef: referenceTo(claim) },
        ...{ capacity: spec.resources.requests, persistentVolumeReclaimPolicy: "Delete" },
        csi: { driver: DRIVER, volumeHandle: name },
      },
    });
  }
}
