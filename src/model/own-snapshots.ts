// The names and marks of the VolumeSnapshots and contents that kubestow makes. docs/snapshots.md describes them.

import { textAt } from "../json/path.js";
import { shortDigest } from "./digest.js";
import { UsageError } from "./errors.js";
import type { KubeObject } from "./object.js";

export const SNAPSHOT_API = "snapshot.storage.k8s.io/v1";
export const SNAPSHOTS = "volumesnapshots.snapshot.storage.k8s.io";
export const CONTENTS = "volumesnapshotcontents.snapshot.storage.k8s.io";
export const SNAPSHOT_CLASSES = "volumesnapshotclasses.snapshot.storage.k8s.io";

/** A label on what a backup made. */
export const ARCHIVE = "kubestow/archive";
/** A label, with the same value, on what a restore made. That only borrows the backup's snapshot. */
export const RESTORED_FROM = "kubestow/restored-from";
/** An annotation: the absolute path or the URL that the archive was written to. */
export const LOCATION = "kubestow/location";
/** An annotation: the time by which the backup must have ended. It is removed once the archive is saved. */
export const PENDING_UNTIL = "kubestow/pending-until";
/** An annotation, for as long: the process that makes the backup. */
export const PENDING_FOR = "kubestow/pending-for";
/** An annotation: the ID of the claim that the snapshot was taken of, or is restored to. */
export const CLAIM = "kubestow/claim";
/** An annotation on a content that is being deleted. Writing it makes the driver's sidecar look again. */
export const REMOVING = "kubestow/removing";

const MAX_LABEL = 63;
const MAX_TIMEOUT_MS = 7 * 24 * 60 * 60_000;
const OWN_NAME = /^kubestow-[0-9a-f]{24}(?:-\d+)?$/;

/** An archive's file name without its endings, shortened to fit into a label. */
export function archiveLabel(fileName: string): string {
  const name = fileName.replace(/\.tar\.gz\.age$/, "");
  const digest = shortDigest(name);
  return name.length <= MAX_LABEL ? name : `${name.slice(0, MAX_LABEL - digest.length - 1)}-${digest}`;
}

export function ownSnapshotName(source: string, claimId: string): string {
  return `kubestow-${shortDigest(source)}${shortDigest(claimId)}`;
}

/** The snapshot controller makes a content without labels, so that is known by the snapshot that it names. */
export function isOwnSnapshot(resource: string, object: KubeObject): boolean {
  if (resource === SNAPSHOTS) return OWN_NAME.test(object.metadata.name);
  return resource === CONTENTS && OWN_NAME.test(textAt(object, "spec", "volumeSnapshotRef", "name") ?? "");
}

/** `flag` names what makes a run wait for snapshots. */
export function checkSnapshotTimeout(timeoutMs: number | undefined, isUsed: boolean, flag: string): void {
  if (timeoutMs === undefined) return;
  if (!isUsed) throw new UsageError("usage", `--snapshot-timeout needs ${flag}`);
  if (!(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS))
    throw new UsageError("usage", "--snapshot-timeout must be more than 0, and at most a week");
}
