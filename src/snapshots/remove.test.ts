// The tests stand in for the snapshot controller, at the moments where the real one can act between two requests.
import { CONTENTS, SNAPSHOT_API, SNAPSHOTS } from "../model/own-snapshots.js";
import { ControlPlane } from "../testing/control-plane.js";
import { crd, namespace, object } from "../testing/objects.js";
import { refusal } from "../testing/refusals.js";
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

describe("a snapshot that the controller takes up just as it is to be deleted", () => {
  /** Takes each step at the next look. Returns, for each, whether the deletion had been asked for before it. */
  async function removeDuring(...steps) {
    const states = [];
    plane.before(
      ({ verb }) => verb === "delete",
      () => plane.edit(SNAPSHOT, PROTECTED),
    );
    plane.hooks.push((request, forward) => {
      if (request.verb === "list" && plane.read(SNAPSHOT).metadata.finalizers && steps.length > 0) {
        states.push(isDeleting());
        steps.shift()();
      }
      return forward();
    });
    await remove();
    return states;
  }
  const nothing = () => {};
  const protect = () => plane.edit(CONTENT, PROTECTED);

  test("waits until its content has a finalizer", async () => {
    expect(await removeDuring(nothing, addContent, protect, nothing)).toEqual([false, false, false, true]);
  });

  test("waits no longer for a user who may not patch that", async () => {
    plane.hooks.push(({ verb }, forward) =>
      verb === "patch" ? Promise.reject(refusal(403, "Forbidden", "no")) : forward(),
    );
    expect(await removeDuring(addContent, protect, nothing)).toEqual([false, false, true]);
  });

  test("waits no longer once the driver has cut it", async () => {
    const cut = () => plane.edit(SNAPSHOT, { status: { creationTime: "2026-01-01T00:00:00Z" } });
    expect(await removeDuring(nothing, cut, nothing)).toEqual([false, false, true]);
  });

  test("is marked for deletion in the end, if the controller has stopped", async () => {
    expect([await removeDuring(nothing, nothing), isDeleting()]).toEqual([[false, false], true]);
  });
});

test("deletes a snapshot that no controller has seen", async () => {
  expect([await remove(), plane.read(SNAPSHOT)]).toEqual([undefined, undefined]);
});
