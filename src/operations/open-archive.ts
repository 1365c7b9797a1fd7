import { env } from "node:process";
import { addAbortSignal } from "node:stream";
import type { Archive } from "../archive/archive.js";
import { readIdentities } from "../archive/keys.js";
import { readArchive } from "../archive/reader.js";
import { readTrustedKeys } from "../archive/signature.js";
import type { Journal } from "../model/events.js";
import { openStore, splitLocation } from "../store/open-store.js";
import { type ArchiveChoice, locateArchive } from "./locate-archive.js";
import type { RunOptions } from "./report.js";

/** Which archive to read, and with what keys. */
export interface ArchiveOptions extends ArchiveChoice, RunOptions {
  /** Files of age identities. */
  identityFiles?: string[] | undefined;
  /** Files of Ed25519 public keys. If there are any, the archive must be signed by one of them. */
  trustFiles?: string[] | undefined;
}

export interface OpenArchive extends Archive {
  identities: string[];
}

/** Reads an archive to its end and checks it, and closes it after use. */
export async function withArchive<T>(
  options: ArchiveOptions,
  journal: Journal,
  use: (archive: OpenArchive) => Promise<T>,
): Promise<T> {
  const identities = await readIdentities(options.identityFiles ?? []);
  const trusted = await readTrustedKeys(options.trustFiles ?? []);
  const location = await locateArchive(options, journal);
  const { store, name } = splitLocation(location);
  const source = await (await openStore(store, env)).read(name);
  journal.phase(`checking ${location}`);
  const archive = await readArchive(options.signal ? addAbortSignal(options.signal, source) : source, location, {
    identities,
    trusted,
  });
  try {
    return await use({ ...archive, identities });
  } finally {
    archive.objects.close();
  }
}
