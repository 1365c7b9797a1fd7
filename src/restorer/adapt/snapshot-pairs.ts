// A claim can only name a VolumeSnapshot in its own namespace, and a content binds once. So each restored claim gets a
// pair of its own, which points at the backup's snapshot.

import type { SavedSnapshot } from "../../archive/format.js";
import { nameOfArchive } from "../../archive/name.js";
import { textAt } from "../../json/path.js";
import { formatId } from "../../model/id.js";
import { archiveLabel, CLAIM, CONTENTS, RESTORED_FROM, SNAPSHOT_API, SNAPSHOTS } from "../../model/own-snapshots.js";
import type { Item } from "../prepare/item.js";
import type { Adaptation } from "./adaptation.js";
import type { Target } from "./target.js";

function idsOf({ namespace }: Item, name: string): [snapshot: string, content: string] {
  return [formatId({ resource: SNAPSHOTS, namespace, name }), formatId({ resource: CONTENTS, name })];
}

/** Whether what the target has under this name is bound to each other, or still can be. */
export async function isPairUsable(target: Target, claim: Item, name: string): Promise<boolean> {
  const ids = idsOf(claim, name);
  await target.lookUp(ids);
  const [snapshot, content] = ids.map((id) => target.live.get(id));
  if (snapshot?.isDying || content?.isDying) return false;
  const boundTo = textAt(target.read(ids[1]), "spec", "volumeSnapshotRef", "uid");
  return content ? !boundTo || boundTo === snapshot?.uid : !snapshot;
}

/** The content of an earlier restore outlives its namespace, so a later one counts up. */
export async function freePairName(target: Target, claim: Item, firstName: string): Promise<string> {
  let name = firstName;
  for (let number = 2; !(await isPairUsable(target, claim, name)); number++) name = `${firstName}-${number}`;
  return name;
}

/** Returns the ID of the VolumeSnapshot. With `Retain`, deleting the pair never deletes the backup's snapshot. */
export function addSnapshotPair(
  { items, archive }: Adaptation,
  claim: Item,
  { name, saved, className }: { name: string; saved: SavedSnapshot; className: string | undefined },
): string {
  const { namespace } = claim;
  const label = archiveLabel(nameOfArchive(archive.manifest));
  const marks = { labels: { [RESTORED_FROM]: label }, annotations: { [CLAIM]: claim.id } };
  const common = {
    keepExisting: "An earlier run made it",
    note: `gives ${claim.id} its snapshot`,
    ...(claim.stage !== undefined && { stage: claim.stage }),
  };
  const spec = {
    deletionPolicy: "Retain",
    driver: saved.driver,
    source: { snapshotHandle: saved.handle },
    sourceVolumeMode: saved.volumeMode,
    // The driver's credentials for looking a snapshot up come from its class.
    volumeSnapshotClassName: className,
    volumeSnapshotRef: { namespace, name },
  };
  const content = { apiVersion: SNAPSHOT_API, kind: "VolumeSnapshotContent", metadata: { name, ...marks }, spec };
  const snapshot = {
    apiVersion: SNAPSHOT_API,
    kind: "VolumeSnapshot",
    metadata: { name, namespace, ...marks },
    spec: { source: { volumeSnapshotContentName: name } },
  };
  const [snapshotId, contentId] = idsOf(claim, name);
  items.add(CONTENTS, content, common);
  items.add(SNAPSHOTS, snapshot, { ...common, needs: [contentId] });
  return snapshotId;
}
