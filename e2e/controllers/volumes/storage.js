// @ts-check
// Kubernetes' snapshot controller, csi-provisioner and csi-snapshotter, before the driver in cmd/folder-driver.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deployment, eventually, make, readObjects, scratch } from "../../support/index.js";
import { startKubelet } from "../support/kubelet.js";
import { moduleFile } from "../support/programs.js";

export const SNAPSHOT_API = "snapshot.storage.k8s.io/v1";
const DRIVER = "folders.example.test";
const VERSIONS = {
  "snapshot-controller": "v8.6.0",
  "csi-snapshotter": "v8.6.0",
  "csi-provisioner": "v6.3.0",
  "folder-driver": "v1",
};

/** @param {string[]} purposes */
const secretFor = (...purposes) =>
  Object.fromEntries(
    purposes.flatMap((purpose) => [
      [`csi.storage.k8s.io/${purpose}-secret-name`, "folders"],
      [`csi.storage.k8s.io/${purpose}-secret-namespace`, "kube-system"],
    ]),
  );

const SETTINGS = [
  make("v1", "Secret", "kube-system", "folders", { stringData: { password: "of-the-test" } }),
  make("storage.k8s.io/v1", "StorageClass", undefined, "folders", { provisioner: DRIVER }),
  make("storage.k8s.io/v1", "StorageClass", undefined, "delayed", {
    provisioner: DRIVER,
    volumeBindingMode: "WaitForFirstConsumer",
    parameters: secretFor("provisioner"),
  }),
  make(SNAPSHOT_API, "VolumeSnapshotClass", undefined, "folders", {
    driver: DRIVER,
    deletionPolicy: "Delete",
    parameters: secretFor("snapshotter", "snapshotter-list"),
  }),
];

/** One storage system, which several clusters share. */
export class Storage {
  folder = scratch();

  /** `name` is what the log calls the cluster. @type {(cluster: any, name: string) => Promise<void>} */
  async serve(cluster, name) {
    const folder = moduleFile("github.com/kubernetes-csi/external-snapshotter/client/v8", "config/crd");
    const files = readdirSync(folder).filter((file) => file.startsWith("snapshot."));
    await cluster.apply([...files.flatMap((file) => readObjects(join(folder, file))), ...SETTINGS]);

    // None of them listens on a port unless it is told to.
    const socket = join(scratch(), "csi");
    const common = [
      ...[`--kubeconfig=${cluster.kubeconfig}`, "--kube-api-qps=100", "--kube-api-burst=100"],
      ...["--retry-interval-start=250ms", "--retry-interval-max=2s"],
    ];
    const sidecar = [...common, `--csi-address=${socket}`, "--extra-create-metadata", "--timeout=1m"];
    const programs = Object.entries({
      "folder-driver": [`--socket=${socket}`, `--store=${this.folder}`, `--cluster=${name}`],
      "snapshot-controller": common,
      "csi-snapshotter": sidecar,
      // Its sweep would hide a finalizer that a restore should not have written.
      "csi-provisioner": [...sidecar, "--snapshot-orphan-sweep-interval=0"],
    });
    await startKubelet(
      cluster,
      Object.fromEntries(programs.map(([program, args]) => [program, () => ({ program, args })])),
    );
    await cluster.apply(
      Object.entries(VERSIONS).map(([program, version]) =>
        deployment("kube-system", program, {
          replicas: 1,
          pod: { containers: [{ name: program, image: `${program}:${version}` }] },
        }),
      ),
    );
  }

  /** What the driver has done for these namespaces, such as "source create disk". @param {string[]} namespaces */
  log(...namespaces) {
    const path = join(this.folder, "log");
    const lines = existsSync(path) ? readFileSync(path, "utf8").split("\n") : [];
    return lines
      .filter((line) => namespaces.some((one) => line.includes(`/${one}.`)))
      .map((line) => line.replace(/s\/.*/, ""));
  }

  /** The handles of a namespace's snapshots that exist. @param {string} namespace */
  snapshotsOf(namespace) {
    const path = join(this.folder, "snapshots");
    return (existsSync(path) ? readdirSync(path) : []).filter((handle) => handle.startsWith(`${namespace}.`)).sort();
  }

  /** Waits until the claim is bound. @type {(cluster: any, claim: object) => Promise<Disk>} */
  async diskOf(cluster, claim) {
    await eventually(async () => (await cluster.read(claim))?.status.phase === "Bound", PATIENCE);
    const volume = await cluster.get(`/api/v1/persistentvolumes/${(await cluster.read(claim)).spec.volumeName}`);
    const folder = join(this.folder, "disks", volume.spec.csi.volumeHandle);
    const rows = join(folder, "rows");
    return {
      volume,
      read: () => (existsSync(rows) ? readFileSync(rows, "utf8") : existsSync(folder) ? "empty" : "deleted"),
      write: (text, file = "rows") => writeFileSync(join(folder, file), text),
    };
  }
}

/** @typedef {{ volume: any, read(): string, write(text: string, file?: string): void }} Disk */

export const PATIENCE = { timeout: 180_000, interval: 250 };
