import { promisify } from "node:util";
import { constants, crc32, deflateRaw } from "node:zlib";
import type { Bytes } from "../model/store.js";

const HEADER = Buffer.from([0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3]);
const LAST_BLOCK = Buffer.from([3, 0]);
const CHUNK_BYTES = 512 * 1024;
/** Node has four worker threads, and the store needs one. */
const SIDE_BY_SIDE = 3;
/** Higher levels take three times as long, to save a tenth. */
const OPTIONS = { level: 1, finishFlush: constants.Z_SYNC_FLUSH, chunkSize: CHUNK_BYTES };
/** In keys and certificates a wide window finds only false matches, and takes up to three times as long for it. */
const WINDOW_BITS = { wide: 15, narrow: 12 };
const SAMPLE_EVERY = 16;
const POOR_RATIO = 0.2;

/** One gzip stream of all the pieces, compressed on several threads. Each piece is copied before the next is asked for. */
export async function* gzip(batches: AsyncIterable<Iterable<Uint8Array>>): Bytes {
  const chunks = new Chunks();
  yield HEADER;
  for await (const batch of batches) {
    for (const piece of batch) {
      for (let rest = chunks.add(piece); rest; rest = chunks.add(rest)) {
        chunks.compress();
        if (chunks.pending.length > SIDE_BY_SIDE) yield* chunks.pending.splice(0, 1);
      }
    }
  }
  chunks.compress();
  yield* chunks.pending;
  yield chunks.trailer();
}

/** Deflate data can be joined wherever it was flushed, so each chunk is compressed by itself. */
class Chunks {
  readonly pending: Promise<Buffer>[] = [];
  readonly #spare: Buffer[] = [];
  #open: Buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  #used = 0;
  #size = 0;
  #checksum = 0;
  #packsPoorly = false;

  /** Returns what did not fit. */
  add(piece: Uint8Array): Uint8Array | undefined {
    const room = CHUNK_BYTES - this.#used;
    this.#open.set(piece.length > room ? piece.subarray(0, room) : piece, this.#used);
    this.#used += Math.min(piece.length, room);
    return piece.length > room ? piece.subarray(room) : undefined;
  }

  compress(): void {
    const [buffer, chunk] = [this.#open, this.#open.subarray(0, this.#used)];
    const isSample = this.#size % (SAMPLE_EVERY * CHUNK_BYTES) === 0;
    const windowBits = this.#packsPoorly && !isSample ? WINDOW_BITS.narrow : WINDOW_BITS.wide;
    const packing = promisify(deflateRaw)(chunk, { ...OPTIONS, windowBits }).then((packed) => {
      if (isSample) this.#packsPoorly = packed.length > chunk.length * POOR_RATIO;
      this.#spare.push(buffer);
      return packed;
    });
    this.pending.push(packing);
    this.#checksum = crc32(chunk, this.#checksum);
    this.#size += chunk.length;
    this.#open = this.#spare.pop() ?? Buffer.allocUnsafe(CHUNK_BYTES);
    this.#used = 0;
  }

  trailer(): Buffer {
    const numbers = Buffer.alloc(8);
    numbers.writeUInt32LE(this.#checksum);
    numbers.writeUInt32LE(this.#size % 2 ** 32, 4);
    return Buffer.concat([LAST_BLOCK, numbers]);
  }
}
