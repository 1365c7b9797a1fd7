import * as z from "zod";
import type { Filter } from "../resourceset/filter.js";

const list = z.array(z.string()).optional();

const shape = {
  namespaces: list,
  releases: list,
  resources: list,
  names: list,
  labels: z.string().optional(),
  ids: list,
  excludeNamespaces: list,
  excludeResources: list,
  excludeNames: list,
  follow: z.literal(false).optional(),
  whole: z.boolean().optional(),
} satisfies Record<keyof Filter, unknown> & Record<string, unknown>;

/** Strict, since a reader that ignored a key would take the archive for wider than it is. */
export const archiveFilterSchema = z.strictObject(shape);

/** What made a backup take less than its set does. */
export type ArchiveFilter = z.infer<typeof archiveFilterSchema>;

const KEYS = Object.keys(shape) as (keyof ArchiveFilter)[];

/** The keys that are given, in a fixed order. `undefined` if none narrows. */
export function archiveFilterOf(given: Filter & Omit<ArchiveFilter, "follow"> & { follow?: boolean | undefined }) {
  const isGiven = (key: keyof ArchiveFilter, value: unknown) =>
    key === "follow" ? value === false : Boolean(Array.isArray(value) ? value.length : value);
  const filter: ArchiveFilter = Object.fromEntries(
    KEYS.filter((key) => isGiven(key, given[key])).map((key) => [key, given[key]]),
  );
  return narrowingKeys(filter).length > 0 ? filter : undefined;
}

export function narrowingKeys(filter: ArchiveFilter | undefined): (keyof ArchiveFilter)[] {
  return KEYS.filter((key) => key !== "whole" && filter?.[key] !== undefined);
}

/** Whether it has more than namespaces, which are all that format 2 can say. */
export function isBeyondNamespaces(filter: ArchiveFilter | undefined): boolean {
  return narrowingKeys(filter).some((key) => key !== "namespaces");
}

/** Equal for equal filters. For namespaces alone it is their list, which is what records of earlier releases hold. */
export function identityOfFilter(filter: ArchiveFilter | undefined): unknown[] | undefined {
  if (!filter || !isBeyondNamespaces(filter)) return filter?.namespaces;
  return KEYS.flatMap((key) => (filter[key] === undefined ? [] : JSON.stringify([key, [filter[key]].flat().sort()])));
}
