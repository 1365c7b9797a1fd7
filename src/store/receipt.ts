import * as z from "zod";

export const ARCHIVE_SUFFIX = ".tar.gz.age";

/** The plaintext note beside an archive. It names no object. Readers ignore keys that they do not know. */
export const receiptSchema = z.object({
  formatVersion: z.int(),
  set: z.string(),
  setVersion: z.int(),
  clusterId: z.string(),
  /** The UID of `kube-system`. A restored CronJob keeps its cluster id, and must not age out the source's archives. */
  clusterUid: z.string().optional(),
  time: z.iso.datetime(),
  result: z.enum(["complete", "incomplete"]),
  purpose: z.enum(["backup", "undo"]),
  size: z.int(),
  /** Of the encrypted file. */
  digest: z.string(),
  signed: z.boolean(),
  counts: z.object({ objects: z.int(), warnings: z.int(), referencesLeftOut: z.int() }),
  /** The globs of `backup --namespace`, as a digest: backups of different namespaces are different series. */
  scope: z.string().optional(),
});
export type Receipt = z.infer<typeof receiptSchema>;

/** `<set>-<cluster id>-<UTC time>.tar.gz.age` */
export function archiveName(set: string, clusterId: string, time: string): string {
  return `${set}-${clusterId}-${time.replace(/[-:]/g, "")}${ARCHIVE_SUFFIX}`;
}

export function receiptName(archive: string): string {
  return `${archive}.json`;
}
