import type { Journal } from "../model/events.js";
import { type LoadedSet, loadSet } from "./load.js";

/** Loads a set that the user named, and warns of each deprecated set that it is made of. */
export async function loadWithWarnings(specifier: string, journal: Journal): Promise<LoadedSet> {
  const loaded = await loadSet(specifier);
  for (const message of loaded.deprecations) journal.warn("set-deprecated", message);
  return loaded;
}
