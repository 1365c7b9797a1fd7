import { createHash } from "node:crypto";
import * as z from "zod";
import { holdSchema } from "../holds/hold.js";
import type { Code } from "../model/codes.js";
import { resolvedSet } from "../resourceset/schema.js";

// docs/archive-format.md describes all of this. Readers ignore keys that they do not know.
export const FORMAT_VERSION = 1;
export const MANIFEST = "manifest.json";
export const SUMMARY = "summary.json";
export const SIGNATURE = "signature.json";

export const manifestSchema = z.object({
  formatVersion: z.literal(FORMAT_VERSION),
  toolVersion: z.string(),
  createdAt: z.iso.datetime(),
  purpose: z.enum(["backup", "undo"]),
  cluster: z.object({ id: z.string(), uid: z.string().optional(), version: z.string(), server: z.string() }),
  set: resolvedSet,
  setDigest: z.string(),
  /** The globs of `backup --namespace`. */
  namespaces: z.array(z.string()).optional(),
});
export type Manifest = z.infer<typeof manifestSchema>;

const resourceSchema = z.object({
  resource: z.string(),
  kind: z.string(),
  namespaced: z.boolean(),
  aliases: z.array(z.string()),
  crdLabels: z.record(z.string(), z.string()).optional(),
  count: z.int(),
});

/** A later release may have written a code that this one does not know. */
const anyCode = z.custom<Code>((code) => typeof code === "string");

/** What only the end of a backup knows. */
const closingSchema = z.object({
  result: z.enum(["complete", "incomplete"]),
  pointInTime: z.boolean(),
  warnings: z.array(z.object({ code: anyCode, id: z.string().exactOptional(), message: z.string() })),
  /** Archived objects that need one which existed and was not taken. */
  leftOut: z.array(z.object({ id: z.string(), target: z.string() })),
  /** The true values of objects that were archived while kubestow held them. */
  holds: z.array(holdSchema),
  /** In an undo archive: the objects that did not exist. */
  absent: z.array(z.string()).optional(),
});
export type Closing = z.infer<typeof closingSchema>;

export const summarySchema = closingSchema.extend({
  counts: z.object({ objects: z.int() }),
  resources: z.array(resourceSchema),
  /** Over every member before this one. */
  digest: z.string(),
  signed: z.boolean(),
});
export type Summary = z.infer<typeof summarySchema>;

export const signatureSchema = z.object({
  algorithm: z.literal("ed25519"),
  publicKey: z.string(),
  signature: z.string(),
});
export type Signature = z.infer<typeof signatureSchema>;

/** SHA-256 over `<name>\n<size>\n<content>` of each member, in order. */
export class MemberDigest {
  readonly #hash = createHash("sha256");

  add(name: string, content: Buffer): void {
    this.#hash.update(`${name}\n${content.length}\n`).update(content);
  }

  finish(): string {
    return `sha256:${this.#hash.digest("hex")}`;
  }
}
