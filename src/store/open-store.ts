import { basename, dirname } from "node:path";
import { UsageError } from "../model/errors.js";
import type { Store } from "../model/store.js";
import { FolderStore } from "./folder-store.js";

/** The store at a folder's path. */
export async function openStore(location: string, _env: Record<string, string | undefined>): Promise<Store> {
  if (/^[a-z][a-z0-9+.-]+:\/\//i.test(location)) {
    throw new UsageError("invalid-store", `${location} is not a store`, { hint: "give a folder's path" });
  }
  return new FolderStore(location);
}

/** Splits the location of a file into its store's location and its name. */
export function splitLocation(location: string): { store: string; name: string } {
  return { store: dirname(location), name: basename(location) };
}
