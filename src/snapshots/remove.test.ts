// The tests stand in for the snapshot controller, at the moments where the real one can act between two requests.
import { CONTENTS, SNAPSHOT_API, SNAPSHOTS } from "../model/own-snapshots.js";
import { ControlPlane } from "../testing/control-plane.js";
import { crd, namespace, object } from "../testing/objects.js";
import { removeSnapshots } from "./remove.js";

const NAME = `kubestow-${"0".repeat(24)}`;
const [SNAPSHOT, CONTENT] = [`${SNAPSHOTS}/shop/${NAME}`, `${CONTENTS}/content`];
const PROTECTED = { metadata: { finalizers: ["snapshot.storage.kubernetes.io/protection"] } };

let plane;
beforeEach(() => {
  plane = new ControlPlane();
  const contents = crd("VolumeSnapshotContent", "snapshot.storage.k8s.io");
  plane.put({ ...contents, spec: { ...contents.spec, scope: "Cluster" } });
  plane.put(crd("VolumeSnapshot", "snapshot.storage.k8s.io"));
  plane.put(namespace("shop"));
  plane.put(object(SNAPSHOT_API, "VolumeSnapshot", `shop/${NAME}`, { spec: {} }));
});

const remove = () => removeSnapshots(plane.connect(), [SNAPSHOT], 15_000);
const addContent = () =>
  plane.put(
    object(SNAPSHOT_API, "VolumeSnapshotContent", "content", {
      spec: { deletionPolicy: "Retain", volumeSnapshotRef: { namespace: "shop", name: NAME } },
    }),
  );
const isDeleting = () => Boolean(plane.read(SNAPSHOT).metadata.deletionTimestamp);

test("removes a content that was made after the contents were listed, for a snapshot that then went", async () => {
  plane.edit(SNAPSHOT, PROTECTED);
  plane.edit(SNAPSHOT, { status: { error: { message: "try again" } } });
  plane.before(
    ({ verb }) => verb === "get" && isDeleting(),
    () => {
      addContent();
      plane.edit(SNAPSHOT, { metadata: { finalizers: null } });
    },
  );
  expect([await remove(), plane.read(SNAPSHOT), plane.read(CONTENT)]).toEqual([undefined, undefined, undefined]);
});

test("deletes a snapshot that the controller has just taken up only once its content has a finalizer", async () => {
  plane.before(
    ({ verb }) => verb === "delete",
    () => plane.edit(SNAPSHOT, PROTECTED),
  );
  const states = [];
  for (const step of [() => {}, addContent, () => plane.edit(CONTENT, PROTECTED)]) {
    step();
    expect(await remove()).toContain("has not finished");
    states.push(isDeleting());
  }
  expect(states).toEqual([false, false, true]);
});

test("deletes a snapshot that no controller has seen", async () => {
  expect([await remove(), plane.read(SNAPSHOT)]).toEqual([undefined, undefined]);
});
