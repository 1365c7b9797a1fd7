import pMap from "p-map";
import { getAt, listAt, textAt } from "../json/path.js";
import { isBeingCreated, isReadyToUse, snapshotIdOf } from "../kinds/snapshots.js";
import { type Cluster, hasStatus, ignoring } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { patchSeen } from "../model/guarded-write.js";
import { idOf } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { CONTENTS, REMOVING, RESTORED_FROM } from "../model/own-snapshots.js";
import { pollUntil } from "../model/poll.js";
import { formatList } from "../model/words.js";
import { addressOf, annotationOf, labelOf, ownContents } from "./objects.js";

/** The driver's sidecar lets a content go only with this. The controller sets it only if it sees the snapshot go. */
const BEING_DELETED = "snapshot.storage.kubernetes.io/volumesnapshot-being-deleted";

/**
 * Deletes VolumeSnapshots by their IDs, with their contents and the data in the storage system, and waits until they are
 * gone. Returns why they are not. The controllers make only a few requests a second, so the wait starts again as long as
 * some go, unless `isLimit` is set.
 */
export async function removeSnapshots(
  cluster: Cluster,
  ids: readonly string[],
  waitMs: number,
  { isLimit = false } = {},
): Promise<string | undefined> {
  if (ids.length === 0) return undefined;
  let refusal: string | undefined;
  const noteRefusal = (error: unknown) => {
    if (!hasStatus(error)) throw error;
    refusal ??= error.message;
    return undefined;
  };
  let left: string[] = [];
  let emptyLooks = 0;
  // After this, deletion is asked for in any case, so that a controller which is down finds it later.
  const patientUntil = cluster.now() + waitMs / 2;
  const isSettled = async () => {
    refusal = undefined;
    const contents = new Map((await ownContents(cluster).catch(noteRefusal))?.map((one) => [snapshotIdOf(one), one]));
    const step = async (id: string) => {
      const content = contents.get(id);
      // Without the right to patch, a content that has the policy Delete still goes with its snapshot.
      const isAllowed = content ? await allowDeletion(cluster, content).catch(noteRefusal) : true;
      if (isAllowed === false) return id;
      const snapshot = (await cluster.get(addressOf(id)))?.view;
      if (snapshot && cluster.now() < patientUntil && isAwaitingContent(snapshot, content)) return id;
      if (snapshot) return deleteSeen(cluster, id, snapshot);
      // The controller deletes the content with its snapshot. One that has outlived its namespace is deleted here.
      return content && isAllowed ? deleteSeen(cluster, idOf(CONTENTS, content), content) : undefined;
    };
    const found = await pMap(ids, (id) => step(id).catch(noteRefusal), { concurrency: cluster.concurrency });
    left = found.flatMap((id) => id ?? []);
    // A second look finds what was made during the first: by a request under way, or for a snapshot that then went.
    emptyLooks = left.length === 0 ? emptyLooks + 1 : 0;
    return emptyLooks > 1;
  };
  try {
    let before = ids.length;
    while (!(await pollUntil(cluster, waitMs, isSettled)) && !isLimit && left.length < before) before = left.length;
  } catch (error) {
    if (!(error instanceof KubestowError) || error.code === "interrupted") throw error;
    return error.message;
  }
  return (
    refusal ?? (left.length > 0 ? `the snapshot controller has not finished deleting ${formatList(left)}` : undefined)
  );
}

/** Returns the ID, since the object may stay for a while. */
async function deleteSeen(cluster: Cluster, id: string, { metadata }: KubeObject): Promise<string> {
  const { uid, resourceVersion, deletionTimestamp } = metadata;
  if (!deletionTimestamp) await cluster.delete(addressOf(id), { uid, resourceVersion }).catch(ignoring(409));
  return id;
}

/** A content that has no finalizer yet would go at once, and leave what the driver is cutting in the storage system. */
function isAwaitingContent(snapshot: KubeObject, content: KubeObject | undefined): boolean {
  const hasAnswer = ["readyToUse", "creationTime", "error"].some((key) => getAt(snapshot, ["status", key]));
  const hasFinalizer = (object: unknown) => listAt(object, "metadata", "finalizers").length > 0;
  return !hasAnswer && hasFinalizer(snapshot) && !hasFinalizer(content);
}

/** Returns false if the content has changed since it was read. */
async function allowDeletion(cluster: Cluster, content: KubeObject): Promise<boolean> {
  const deletionPolicy = labelOf(content, RESTORED_FROM) ? "Retain" : "Delete";
  // The sidecar overlooks a deletion that comes while it cuts the snapshot, until the content next changes.
  const mayBeOverlooked = content.metadata.deletionTimestamp && isReadyToUse(content) && !isBeingCreated(content);
  const marks = mayBeOverlooked ? [BEING_DELETED, REMOVING] : [BEING_DELETED];
  const hasMarks = marks.every((mark) => annotationOf(content, mark));
  if (textAt(content, "spec", "deletionPolicy") === deletionPolicy && hasMarks) return true;
  const annotations = Object.fromEntries(marks.map((mark) => [mark, "yes"]));
  const address = addressOf(idOf(CONTENTS, content));
  const patch = { metadata: { annotations }, spec: { deletionPolicy } };
  return Boolean(await patchSeen(cluster, address, content, patch).catch(ignoring(404, 409)));
}
