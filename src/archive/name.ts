import type { Manifest } from "./format.js";

export const ARCHIVE_SUFFIX = ".tar.gz.age";

/** The name of the archive that a receipt describes. */
export function nameFor({ set, clusterId, time, purpose }: Record<"set" | "clusterId" | "time" | "purpose", string>) {
  return `${purpose === "undo" ? "undo-" : ""}${set}-${clusterId}-${time.replace(/[-:]/g, "")}${ARCHIVE_SUFFIX}`;
}

/** The name that an archive is written under. */
export function nameOfArchive({ set, cluster, createdAt, purpose }: Manifest): string {
  return nameFor({ set: set.name, clusterId: cluster.id, time: createdAt, purpose });
}
