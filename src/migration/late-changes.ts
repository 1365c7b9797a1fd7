import type { Archive } from "../archive/archive.js";
import { type Gathering, gather } from "../collector/gather.js";
import type { Taken } from "../collector/harvest.js";
import { contentDifferences } from "../compare/same-object.js";
import type { Cluster } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { Journal } from "../model/events.js";
import type { Identity } from "../model/id.js";
import { parseObject } from "../model/object.js";
import { formatList } from "../model/words.js";
import { loadKubernetesRules } from "../resourceset/kubernetes-rules.js";
import { leavingOut } from "../resourceset/namespace-rules.js";
import type { Selector } from "../resourceset/selector-schema.js";

export interface LateChange {
  identity: Identity;
  change: "created" | "changed" | "deleted";
}

/** What has happened in the source since an archive was made of it, status aside. `skip` is what no restore writes. */
export async function lateChanges(
  source: Cluster,
  gathering: Gathering,
  { objects }: Archive,
  skip: readonly Selector[],
): Promise<LateChange[]> {
  const ignored = [...(await loadKubernetesRules()).madeByCluster, ...skip];
  const changes: LateChange[] = [];
  const present = new Set<string>();
  const compare = ({ id, type, identity, view, bytes }: Taken) => {
    if (view.metadata.deletionTimestamp) return;
    present.add(id);
    const entry = objects.entries.get(id);
    if (!entry) {
      if (!leavingOut(ignored, type, view)) changes.push({ identity, change: "created" });
      return;
    }
    const archived = objects.read(entry);
    if (archived.metadata.resourceVersion === view.metadata.resourceVersion) return;
    if (entry.uid !== view.metadata.uid || contentDifferences(type.resource, parseObject(bytes), archived).length > 0)
      changes.push({ identity, change: "changed" });
  };
  const journal = new Journal();
  await gather(source, gathering, journal, async (batch) => {
    for (const taken of batch) compare(taken);
  });
  if (journal.result === "incomplete") {
    const causes = formatList(journal.warnings.map(({ message }) => message));
    throw new KubestowError("backup-incomplete", `cannot read the source again to compare it: ${causes}`);
  }
  for (const entry of objects.entries.values())
    if (!present.has(entry.id)) changes.push({ identity: entry, change: "deleted" });
  return changes;
}
