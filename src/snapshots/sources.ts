import { textAt } from "../json/path.js";
import { snapshotClassesFor } from "../kinds/snapshots.js";
import { volumeIdOf } from "../kinds/volumes.js";
import { type Cluster, hasStatus, listAll } from "../model/cluster.js";
import { Failure } from "../model/failure.js";
import type { KubeObject } from "../model/object.js";
import { CONTENTS, SNAPSHOT_API, SNAPSHOT_CLASSES } from "../model/own-snapshots.js";
import { formatList } from "../model/words.js";
import { addressOf } from "./objects.js";

/** What a claim's snapshot is taken of, and with. */
export interface Source {
  driver: string;
  volumeHandle: string | undefined;
  className: string;
}

/** Throws if no snapshot could be taken, or none be removed again. */
export async function readSnapshotClasses(cluster: Cluster): Promise<KubeObject[]> {
  try {
    await listAll(cluster, { resource: CONTENTS, version: "v1" }, { metadataOnly: true, atMost: 1 });
    return (await listAll(cluster, { resource: SNAPSHOT_CLASSES, version: "v1" })).map(({ view }) => view);
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    throw new Failure(`the cluster does not serve ${SNAPSHOT_API}; install the snapshot CRDs and their controller`);
  }
}

/** Throws a `Failure` for a claim that cannot have a snapshot. */
export async function sourceOf(cluster: Cluster, claim: KubeObject, classes: readonly KubeObject[]): Promise<Source> {
  const leaveOut = "or exclude the claim from the backup";
  if (claim.metadata.deletionTimestamp) throw new Failure("it is being deleted; back up again once it is gone");
  const volumeId = textAt(claim, "status", "phase") === "Bound" && volumeIdOf(claim);
  const volume = volumeId && (await cluster.get(addressOf(volumeId)))?.view;
  if (!volume) throw new Failure(`it is not bound to a volume; back up again once it is, ${leaveOut}`);
  const driver = textAt(volume, "spec", "csi", "driver");
  if (!driver) throw new Failure(`${volumeId} is not a CSI volume; move its data to one, ${leaveOut}`);

  const names = snapshotClassesFor(driver, classes);
  const [className] = names;
  if (!className) throw new Failure(`the driver ${driver} has no VolumeSnapshotClass; create one, ${leaveOut}`);
  if (names.length > 1) {
    const next = "give exactly one the annotation snapshot.storage.kubernetes.io/is-default-class=true";
    throw new Failure(`the driver ${driver} has the VolumeSnapshotClasses ${formatList(names)}; ${next}`);
  }
  return { driver, volumeHandle: textAt(volume, "spec", "csi", "volumeHandle"), className };
}
