import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { KubestowError } from "../model/errors.js";
import { fileProblem } from "../model/text-file.js";

/** Names one stored body. */
export type BodyHandle = number;

const SLAB_BYTES = 4 * 1024 * 1024;
const DEFAULT_MEMORY_BYTES = 48 * 1024 * 1024;
const TAG_BYTES = 16;

/** Keeps object bodies: in memory at first, then in a nameless temporary file under a key that is never written. */
export class BodyStore {
  readonly #slabs: Buffer[] = [];
  /** Per body: its slab, or -1 for the file; then its offset and its length. */
  readonly #places: number[] = [];
  readonly #key = randomBytes(32);
  #slabUsed = SLAB_BYTES;
  #file: number | undefined;
  #fileUsed = 0;

  constructor(private readonly memoryBytes = DEFAULT_MEMORY_BYTES) {}

  put(body: Buffer): BodyHandle {
    const handle = this.#places.length;
    const fits = this.#slabUsed + body.length <= SLAB_BYTES;
    if (!fits && (body.length > SLAB_BYTES || (this.#slabs.length + 1) * SLAB_BYTES > this.memoryBytes)) {
      this.#places.push(-1, this.#spill(body, handle), body.length);
      return handle;
    }
    if (!fits) {
      this.#slabs.push(Buffer.allocUnsafeSlow(SLAB_BYTES));
      this.#slabUsed = 0;
    }
    this.#places.push(this.#slabs.length - 1, this.#slabUsed, body.length);
    this.#slabUsed += body.copy(this.#slabs.at(-1) as Buffer, this.#slabUsed);
    return handle;
  }

  get(handle: BodyHandle): Buffer {
    const [slab = 0, offset = 0, length = 0] = this.#places.slice(handle, handle + 3);
    if (slab >= 0) return (this.#slabs[slab] as Buffer).subarray(offset, offset + length);
    const sealed = Buffer.allocUnsafe(length + TAG_BYTES);
    readSync(this.#file as number, sealed, 0, sealed.length, offset);
    const decipher = createDecipheriv("aes-256-gcm", this.#key, nonce(handle)).setAuthTag(sealed.subarray(length));
    const body = decipher.update(sealed.subarray(0, length));
    decipher.final();
    return body;
  }

  sizeOf(handle: BodyHandle): number {
    return this.#places[handle + 2] ?? 0;
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  #spill(body: Buffer, handle: BodyHandle): number {
    const cipher = createCipheriv("aes-256-gcm", this.#key, nonce(handle));
    const sealed = Buffer.concat([cipher.update(body), cipher.final(), cipher.getAuthTag()]);
    try {
      this.#file ??= openNameless();
      writeFileSync(this.#file, sealed);
    } catch (cause) {
      const hint = "set TMPDIR to a folder with room for the unpacked archive";
      throw new KubestowError("no-room", `cannot write to ${tmpdir()}: ${fileProblem(cause)}`, { cause, hint });
    }
    this.#fileUsed += sealed.length;
    return this.#fileUsed - sealed.length;
  }
}

function nonce(handle: BodyHandle): Buffer {
  const bytes = Buffer.alloc(12);
  bytes.writeUIntBE(handle, 6, 6);
  return bytes;
}

/** Unlinked at once, so that not even SIGKILL leaves it behind. */
function openNameless(): number {
  const path = join(tmpdir(), `kubestow-${randomBytes(8).toString("hex")}`);
  const file = openSync(path, "wx+", 0o600);
  unlinkSync(path);
  return file;
}
