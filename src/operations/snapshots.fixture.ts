// Two clusters in memory with the snapshot API, on one storage system whose disks are folders.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { idOf } from "../model/id.js";
import { claim, crd, namespace } from "../testing/objects.js";
import { Workspace } from "../testing/workspace.js";
import { CONTENTS, FolderDriver, GROUP, SNAPSHOTS, snapshotClass, storageClass } from "./csi-driver.fixture.js";
import { forget } from "./forget.js";

export const DATA = "persistentvolumeclaims/shop/data";
export const warned = ({ warnings }, code) => warnings.filter((one) => one.code === code);
export const resultOf = ({ objects }, id) => objects.find((one) => one.id === id);
export const all = (cluster, resource) => [...cluster.api.storage.ofKind(resource).values()];
export const ownObjects = (cluster) => [...all(cluster, SNAPSHOTS), ...all(cluster, CONTENTS)];

function installApi(cluster) {
  cluster.put(crd("VolumeSnapshot", GROUP));
  for (const definition of [crd("VolumeSnapshotContent", GROUP), crd("VolumeSnapshotClass", GROUP)])
    cluster.put({ ...definition, spec: { ...definition.spec, scope: "Cluster" } });
  for (const one of [storageClass(), snapshotClass()]) cluster.put(one);
}

/** The source has the claim `shop/data`, with "monday" on it. The driver takes a step after each request. */
export async function openWithSnapshots() {
  const space = await Workspace.open();
  const driver = new FolderDriver(join(space.folder, "storage"));
  const step = (cluster) => {
    const edit = (resource, object, patch) =>
      cluster.read(idOf(resource, object)) && cluster.edit(idOf(resource, object), patch);
    return driver.sync({
      list: (resource) => all(cluster, resource),
      create: (resource, object) => cluster.read(idOf(resource, object)) ?? cluster.put(object),
      patch: edit,
      setStatus: (resource, object, status) => edit(resource, object, { status }),
      delete: (resource, object) => cluster.remove(idOf(resource, object)),
    });
  };
  let queue = Promise.resolve();
  const settle = async (cluster = space.source, steps = 8) => {
    for (let left = steps; left > 0; left--) {
      queue = queue.then(() => step(cluster));
      await queue;
    }
  };
  for (const cluster of [space.source, space.target]) {
    installApi(cluster);
    cluster.hooks.push((_, forward) => forward().finally(() => settle(cluster, 1)));
  }
  const rowsOf = (cluster, id) => join(driver.diskOf(cluster.read(id)), "rows");
  const scene = {
    ...{ space, driver, settle, source: space.source, target: space.target },
    read: (cluster, id = DATA) => readFileSync(rowsOf(cluster, id), "utf8"),
    write: (text, id = DATA) => writeFileSync(rowsOf(space.source, id), text),
    async addClaim(name, text = name) {
      space.source.put(claim(`shop/${name}`, { storageClassName: "folders" }));
      await settle();
      scene.write(text, `persistentvolumeclaims/shop/${name}`);
    },
    backup: (options) => space.backup({ namespaces: ["shop"], snapshotVolumes: true, ...options }),
    restore: (archive, options) => space.restore(archive, { volumes: "snapshot", ...options }),
    forget: (options) => forget({ ...space.options("source"), store: space.store, keepLast: 1, ...options }),
  };
  space.source.put(namespace("shop"));
  await scene.addClaim("data", "monday");
  return scene;
}
