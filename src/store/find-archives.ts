import { statSync } from "node:fs";
import { env } from "node:process";
import * as z from "zod";
import { UsageError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import type { RunOptions } from "../model/report.js";
import type { Store } from "../model/store.js";
import { builtinSetPath } from "../resourceset/catalogue.js";
import { loadSet } from "../resourceset/load.js";
import type { ResolvedSet } from "../resourceset/schema.js";
import { type Contents, readContents, type StoredArchive, timeOf } from "./contents.js";
import { openStore } from "./open-store.js";
import { checkClusterId } from "./receipt.js";
import { selectionOf } from "./series.js";

/** Which archives of a store. */
export interface StoreQuery extends RunOptions {
  /** A folder or `s3://bucket/prefix`. Default: the current folder. */
  store?: string | undefined;
  /** Only those of this set: `name`, `name@version` or a file's path. */
  set?: string | undefined;
  /** Only those of the cluster with this id, or with this UID of `kube-system`. */
  clusterId?: string | undefined;
  /** Only those from before this ISO 8601 date or time, which is in UTC unless it says otherwise. */
  before?: string | undefined;
}

export interface Found extends Contents {
  store: Store;
  /** As `archives`, but of every version of the set. */
  allVersions: StoredArchive[];
  /** The set in the file that `--set` names, if it names one, with its selection now and before upgrades. */
  file: { set: ResolvedSet; selections: (string | undefined)[] } | undefined;
}

/** The matching archives. One without a receipt is included if its name might match. */
export async function findArchives(query: StoreQuery, journal: Journal): Promise<Found> {
  const { clusterId, signal } = query;
  checkClusterId(clusterId);
  const before = query.before === undefined ? Number.POSITIVE_INFINITY : parseTime(query.before);
  const set = query.set === undefined ? undefined : await identifySet(query.set);
  const store = await openStore(query.store ?? ".", env, signal);

  const isUid = z.guid().safeParse(clusterId).success;
  const wanted = (name: string) =>
    (!set || name.startsWith(`${set.name}-`) || name.startsWith(`undo-${set.name}-`)) &&
    (clusterId === undefined || isUid || name.includes(`-${clusterId}-`));
  const matches = ({ receipt }: StoredArchive) =>
    !receipt ||
    ((!set || receipt.set === set.name) &&
      (clusterId === undefined || [receipt.clusterId, receipt.clusterUid].includes(clusterId)));
  const contents = await readContents(store, { wanted, signal }, journal);
  const allVersions = contents.archives.filter((archive) => matches(archive) && timeOf(archive) < before);
  const archives = allVersions.filter(
    ({ receipt }) => !receipt || receipt.setVersion === (set?.version ?? receipt.setVersion),
  );
  return { ...contents, store, archives, allVersions, file: set?.file };
}

/** A name need not be a built-in set's: the file that defined it may have been lost with the cluster. */
async function identifySet(
  specifier: string,
): Promise<{ name: string; version?: number | undefined; file?: Found["file"] }> {
  const [, name, version] = /^([A-Za-z0-9][\w.-]{0,99})(?:@(\d+))?$/.exec(specifier) ?? [];
  if (name !== undefined && !isSetFile(specifier))
    return { name, version: version === undefined ? undefined : Number(version) };
  const { set, earlierVersions } = await loadSet(specifier);
  return { name: set.name, file: { set, selections: [set, ...(await earlierVersions())].map(selectionOf) } };
}

function isSetFile(specifier: string): boolean {
  if (/\.(?:ya?ml|json)$/.test(specifier)) return true;
  return Boolean(statSync(specifier, { throwIfNoEntry: false })?.isFile()) && !builtinSetPath(specifier);
}

function parseTime(text: string): number {
  if (z.iso.date().safeParse(text).success) return Date.parse(text);
  const withSeconds = text.replace(
    /^(.{10})[T ](\d\d:\d\d)(:\d\d)?/,
    (_, day, time, s = ":00") => `${day}T${time}${s}`,
  );
  const time = [withSeconds, `${withSeconds}Z`].find((one) => z.iso.datetime({ offset: true }).safeParse(one).success);
  if (time) return Date.parse(time);
  throw new UsageError("usage", `"${text}" is not a date or a time`, {
    hint: "write 2026-03-01, 2026-03-01T14:30 (both UTC) or 2026-03-01T14:30+01:00",
  });
}
