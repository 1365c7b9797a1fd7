import type { Journal } from "../model/events.js";

/** Which archive to read. */
export interface ArchiveChoice {
  /** A path. */
  archive: string;
  set?: string | undefined;
}

/** The path or URL of the chosen archive. */
export async function locateArchive(choice: ArchiveChoice, _journal: Journal): Promise<string> {
  return choice.archive;
}
