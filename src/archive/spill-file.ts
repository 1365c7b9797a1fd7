import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubestowError } from "../model/errors.js";
import { fileProblem } from "../system/text-file.js";

export interface Spilled {
  offset: number;
  length: number;
}

const TAG_BYTES = 16;

/** A nameless temporary file, encrypted under a key that is never written. */
export class SpillFile {
  readonly #key = randomBytes(32);
  #file: number | undefined;
  #size = 0;
  #reading = Buffer.alloc(0);

  append(bytes: Buffer): Spilled {
    const offset = this.#size;
    const cipher = createCipheriv("aes-256-gcm", this.#key, nonce(offset));
    const sealed = [cipher.update(bytes), cipher.final(), cipher.getAuthTag()];
    try {
      this.#file ??= openNameless();
      for (const piece of sealed) writeFileSync(this.#file, piece);
    } catch (cause) {
      const hint = "set TMPDIR to a folder with room for the unpacked archive";
      throw new KubestowError("no-room", `cannot write to ${tmpdir()}: ${fileProblem(cause)}`, { cause, hint });
    }
    this.#size += bytes.length + TAG_BYTES;
    return { offset, length: bytes.length };
  }

  read({ offset, length }: Spilled): Buffer {
    if (this.#reading.length < length + TAG_BYTES) this.#reading = Buffer.allocUnsafe(length + TAG_BYTES);
    const sealed = this.#reading.subarray(0, length + TAG_BYTES);
    readSync(this.#file as number, sealed, 0, sealed.length, offset);
    const decipher = createDecipheriv("aes-256-gcm", this.#key, nonce(offset)).setAuthTag(sealed.subarray(length));
    const bytes = decipher.update(sealed.subarray(0, length));
    decipher.final();
    return bytes;
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}

function nonce(offset: number): Buffer {
  const bytes = Buffer.alloc(12);
  bytes.writeUIntBE(offset, 6, 6);
  return bytes;
}

/** Unlinked at once, so that not even SIGKILL leaves it behind. */
function openNameless(): number {
  const path = join(tmpdir(), `kubestow-${randomBytes(8).toString("hex")}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return file;
}
