import type { Journal } from "../model/events.js";
import { age } from "../model/words.js";
import { pickLatest } from "../store/latest.js";
import { findArchives, type StoreQuery } from "./find-archives.js";

/** Which archive to read. The other options narrow `latest`. */
export interface ArchiveChoice extends StoreQuery {
  /** A path, an `s3://` URL, or `latest` for the newest complete backup in the store. */
  archive: string;
}

/** The path or URL of the chosen archive. */
export async function locateArchive(choice: ArchiveChoice, journal: Journal): Promise<string> {
  if (choice.archive !== "latest") return choice.archive;
  const { store, archives } = await findArchives(choice, journal);
  const { name, receipt } = pickLatest(archives, store, journal);
  journal.note(`latest is ${store.locate(name)}, ${age(receipt.time)} old`);
  return store.locate(name);
}
