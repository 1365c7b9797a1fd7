import type { KeyObject } from "node:crypto";
import type { Readable } from "node:stream";
import { codeOf, KubestowError, messageOf, UsageError } from "../model/errors.js";
import { LIMITS } from "../model/limits.js";
import { type Archive, invalidArchive, ObjectTable } from "./archive.js";
import { type Bytes, decrypt } from "./encryption.js";
import { MANIFEST, SUMMARY } from "./format.js";
import { readNative } from "./native-reader.js";
import { requireTrust } from "./signature.js";
import { unpackMembers } from "./tar.js";

export interface ReadKeys {
  identities: readonly string[];
  /** If there are any, the archive must be signed by one of them. */
  trusted?: readonly KeyObject[];
}

const AGE_MAGIC = "age-encryption.org/v1";

/** Reads a whole archive and checks it. Nothing is extracted: member names are only compared. */
export async function readArchive(source: Readable, location: string, keys: ReadKeys): Promise<Archive> {
  const objects = new ObjectTable();
  try {
    const { head, bytes } = await peek(source, AGE_MAGIC.length);
    if (!head.toString("latin1").startsWith(AGE_MAGIC)) throw notAnArchive(head);
    if (keys.identities.length === 0) {
      throw new UsageError("missing-identity", `${location} is encrypted`, { hint: "pass its identity file with -i" });
    }
    const maxBytes = (name: string) => (name === MANIFEST || name === SUMMARY ? LIMITS.indexBytes : LIMITS.objectBytes);
    const contents = await readNative(unpackMembers(decrypt(bytes, keys.identities, location), maxBytes), objects);
    if (keys.trusted?.length) requireTrust(location, contents.signature, keys.trusted);
    return { ...contents, location, objects };
  } catch (error) {
    objects.close();
    throw explained(error, location);
  } finally {
    source.destroy();
  }
}

/** The first bytes of a stream, and the whole stream again. */
async function peek(source: Readable, length: number): Promise<{ head: Buffer; bytes: Bytes }> {
  const chunks = readErrorsNamed(source)[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < length) {
    const { done, value } = await chunks.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* whole(): Bytes {
    yield head;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  return { head, bytes: whole() };
}

/** Keeps a failing disk or network from being taken for a damaged archive. */
async function* readErrorsNamed(source: Readable): Bytes {
  try {
    yield* source;
  } catch (cause) {
    if (cause instanceof KubestowError || codeOf(cause) === "ABORT_ERR") throw cause;
    throw new KubestowError("unreadable-archive", messageOf(cause), { cause });
  }
}

function notAnArchive(head: Buffer): KubestowError {
  if (head.length === 0) return invalidArchive("the file is empty");
  const hint = head.toString("latin1").startsWith("{") ? "if this is a receipt, leave out the .json" : undefined;
  return new KubestowError("invalid-archive", "it is not an archive that kubestow knows", { hint });
}

function explained(error: unknown, location: string): unknown {
  if (codeOf(error) === "ABORT_ERR" || (error instanceof KubestowError && error.message.includes(location)))
    return error;
  // The decrypter, zlib and the tar parser each have their own words for the same thing.
  const known = error instanceof KubestowError ? error : invalidArchive("it is damaged: cut short or altered");
  const Sort = known instanceof UsageError ? UsageError : KubestowError;
  return new Sort(known.code, `cannot read ${location}: ${known.message}`, { hint: known.hint, cause: error });
}
