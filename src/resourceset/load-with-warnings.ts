import type { Journal } from "../model/events.js";
import { loadSet } from "./load.js";
import type { ResolvedSet } from "./schema.js";

/** Loads a set that the user named, and warns of each deprecated set that it is made of. */
export async function loadWithWarnings(specifier: string, journal: Journal): Promise<ResolvedSet> {
  const { set, deprecations } = await loadSet(specifier);
  for (const message of deprecations) journal.warn("set-deprecated", message);
  return set;
}
