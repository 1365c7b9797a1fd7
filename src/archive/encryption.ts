import { Readable } from "node:stream";
import { bech32 } from "@scure/base";
import { Decrypter, Encrypter, type Recipient } from "age-encryption";
import { upsert } from "../model/collections.js";
import { KubestowError, messageOf, UsageError } from "../model/errors.js";
import { LIMITS, overLimit } from "../model/limits.js";
import type { Bytes } from "../model/store.js";
import { allOf, binarySize } from "../model/words.js";
import type { PluginIdentities, PluginRecipient } from "./plugin-keys.js";

/** A native key is its text. */
export type AgeRecipient = string | PluginRecipient;
export type AgeIdentity = string | PluginIdentities;

export async function* encrypt(plaintext: Bytes, recipients: readonly AgeRecipient[]): Bytes {
  const encrypter = new Encrypter();
  const native = recipients.filter((recipient) => typeof recipient === "string");
  const labelSets = new Set(native.map((recipient) => (isPostQuantum(recipient) ? "postquantum" : "")));
  for (const recipient of recipients)
    encrypter.addRecipient(typeof recipient === "string" ? recipient : withSameLabels(recipient, labelSets));
  const file = await encrypter.encrypt(webStream(plaintext));
  if (native.length === recipients.length) return yield* file;
  // A plugin may write any number of stanzas, of any size. What a reader would refuse must fail now.
  const header = { recipients: 0 };
  for await (const chunk of withBoundedHeader(file, header)) {
    if (header.recipients > LIMITS.recipients)
      throw overLimit(`with those of its plugins, the archive would have more than ${LIMITS.recipients} recipients`);
    yield chunk;
  }
}

/** An empty file, to try the recipients on. */
export function encryptNothing(recipients: readonly AgeRecipient[]): Promise<Buffer> {
  return whole(encrypt(Readable.from([]), recipients));
}

export function isPostQuantum(nativeRecipient: string): boolean {
  return /^age1(?:tag)?pq1/.test(nativeRecipient);
}

/** Labels say what a recipient may be combined with. `seen` has each set of them so far. */
function withSameLabels(recipient: PluginRecipient, seen: Set<string>): Recipient {
  return {
    async wrapFileKey(fileKey) {
      const { stanzas, labels } = await recipient.wrap(fileKey);
      if (seen.add(labels.toSorted().join(" ")).size === 1) return stanzas;
      const sets = allOf([...seen].map((set) => `[${set}]`));
      throw new UsageError("invalid-key", `recipients with the labels ${sets} cannot be mixed`, {
        hint: "use only one sort: post-quantum keys go only with each other, and some plugins only alone",
      });
    },
  };
}

/** What the age header says. */
export interface Header {
  recipients: number;
}

/**
 * Yields the early chunks of a damaged file before it fails, so trust nothing until the end. `header` is filled in
 * before the first.
 */
export async function* decrypt(ciphertext: Bytes, identities: readonly AgeIdentity[], header: Header): Bytes {
  const decrypter = await upsert(decrypters, identities, () => decrypterFor(identities));
  yield* await decrypter.decrypt(webStream(withBoundedHeader(ciphertext, header))).catch((cause: unknown) => {
    if (!messageOf(cause).startsWith("no identity matched")) throw cause;
    const hint = "pass the identity file of a recipient that the backup was made for";
    throw new KubestowError("wrong-key", "none of the given keys opens it", { cause, hint });
  });
}

/** To import a key takes as long as to read a small file, and a log has thousands. */
const decrypters = new WeakMap<readonly AgeIdentity[], Promise<Decrypter>>();
const X25519_PKCS8_PREFIX = Buffer.from("302e020100300506032b656e04220420", "hex");

async function decrypterFor(identities: readonly AgeIdentity[]): Promise<Decrypter> {
  const decrypter = new Decrypter();
  for (const identity of identities) {
    const isClassic = typeof identity === "string" && identity.startsWith("AGE-SECRET-KEY-1");
    decrypter.addIdentity(isClassic ? await importIdentity(identity) : identity);
  }
  return decrypter;
}

/** Given the text, age-encryption would import it again for each file. */
function importIdentity(identity: string) {
  const key = Buffer.concat([X25519_PKCS8_PREFIX, bech32.decodeToBytes(identity).bytes]);
  return crypto.subtle.importKey("pkcs8", key, "X25519", false, ["deriveBits"]);
}

export function decryptWhole(file: Buffer, identities: readonly AgeIdentity[], header: Header): Promise<Buffer> {
  return whole(decrypt(Readable.from([file]), identities, header));
}

async function whole(bytes: Bytes): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of bytes) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** The decrypter would keep a header of any size in memory, and try every recipient in it. */
async function* withBoundedHeader(ciphertext: Bytes, header: Header): Bytes {
  let head: Buffer | undefined = Buffer.alloc(0);
  for await (const chunk of ciphertext) {
    if (head) head = Buffer.concat([head, chunk]);
    const end = head?.subarray(0, LIMITS.headerBytes).indexOf("\n--- ") ?? -1;
    if (head && end >= 0) {
      // rage adds a stanza that stands for nobody.
      header.recipients = head.toString("latin1", 0, end).match(/^-> (?!\S*-grease\b)/gm)?.length ?? 0;
      head = undefined;
    }
    if (head && head.length > LIMITS.headerBytes) {
      throw overLimit(`its encryption header is larger than ${binarySize(LIMITS.headerBytes)}`);
    }
    yield chunk;
  }
}

/** Pulls only on demand; `Readable.toWeb` on Node 20 would queue without bound. */
function webStream(bytes: Bytes): ReadableStream<Uint8Array> {
  return (ReadableStream as unknown as { from(source: Bytes): ReadableStream<Uint8Array> }).from(bytes);
}
