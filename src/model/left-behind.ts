/** The way back from a restore. */
export interface Undo {
  archive: string;
  /** Puts the earlier state back, and removes what the restore created. */
  command: string;
}

/** What a run would leave in the clusters if it ended now. */
export interface LeftBehind {
  undo?: Undo;
  /** The IDs of the objects that are held in the target. */
  held?: string[];
  /** The same for the source of a migration. */
  heldInSource?: string[];
}
