// Stands in for the snapshot controller, a CSI driver and its two sidecars. Disks and snapshots are folders. It follows
// external-snapshotter and external-provisioner, with their finalizers, and shares no code with the product.
import { cpSync, existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";

export const DRIVER = "folders.example.test";
export const GROUP = "snapshot.storage.k8s.io";
export const [SNAPSHOTS, CONTENTS, SNAPSHOT_CLASSES] = ["s", "contents", "classes"].map(
  (ending) => `volumesnapshot${ending}.${GROUP}`,
);
const [CLAIMS, VOLUMES, CLASSES] = ["persistentvolumeclaims", "persistentvolumes", "storageclasses.storage.k8s.io"];
const PROTECTION = "snapshot.storage.kubernetes.io/bound-protection";
const BEING_DELETED = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted";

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

/** One storage system, which several clusters may share. */
export class FolderDriver {
  /** By a claim's name: the error with which its snapshots fail, or `null` for one that is cut and never ready. */
  faults = new Map();
  restoreSize = "1Gi";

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
    if (metadata.deletionTimestamp) {
      if (content) await api.patch(CONTENTS, content, { metadata: { annotations: { [BEING_DELETED]: "yes" } } });
      if (content?.spec.deletionPolicy === "Delete") return api.delete(CONTENTS, content);
      return api.patch(SNAPSHOTS, snapshot, { metadata: { finalizers: null } });
    }
    if (!metadata.finalizers) return api.patch(SNAPSHOTS, snapshot, { metadata: { finalizers: [PROTECTION] } });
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
      ...{ apiVersion: `${GROUP}/v1`, kind: "VolumeSnapshotContent", metadata: { name, finalizers: [PROTECTION] } },
      spec: { deletionPolicy, driver, source, volumeSnapshotRef: referenceTo(snapshot) },
    });
  }

  #syncContent(api, content, { claims }) {
    const { metadata, spec, status } = content;
    const snapshotHandle = spec.source.snapshotHandle ?? `snap-${metadata.uid}`;
    const folder = this.snapshot(snapshotHandle);
    if (metadata.deletionTimestamp) {
      if (!metadata.annotations?.[BEING_DELETED]) return undefined;
      if (spec.deletionPolicy === "Delete") rmSync(folder, { recursive: true, force: true });
      return api.patch(CONTENTS, content, { metadata: { finalizers: null } });
    }
    if (spec.volumeSnapshotRef.uid && !metadata.finalizers)
      return api.patch(CONTENTS, content, { metadata: { finalizers: [PROTECTION] } });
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

  /** Serves a real control plane until the returned function is called. */
  serve(cluster) {
    const pathOf = (resource, { namespace, name } = {}) => {
      const [plural, ...group] = resource.split(".");
      const root = group.length > 0 ? `/apis/${group.join(".")}/v1` : "/api/v1";
      return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join("/");
    };
    const api = {
      list: (resource) => cluster.list(pathOf(resource)),
      create: (resource, object) => cluster.create(pathOf(resource), object),
      patch: (resource, { metadata }, patch) => cluster.patch(pathOf(resource, metadata), patch),
      setStatus: (resource, { metadata }, status) => cluster.patch(`${pathOf(resource, metadata)}/status`, { status }),
      delete: (resource, { metadata }) => cluster.delete(pathOf(resource, metadata)),
    };
    let isServing = true;
    const serving = (async () => {
      while (isServing) {
        await this.sync(api).catch((error) => [404, 409].includes(error.status) || Promise.reject(error));
        await new Promise((resolve) => setTimeout(resolve, 50));
      }
    })();
    return () => {
      isServing = false;
      return serving;
    };
  }
}
