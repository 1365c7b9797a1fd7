import { type Spilled, SpillFile } from "./spill-file.js";

/** Names one stored body. They count up from 0. */
export type BodyHandle = number;

/** Neighbours are mostly read together, and decrypting this much costs no more than setting up the cipher. */
const BLOCK_BYTES = 32 * 1024;
const DEFAULT_MEMORY_BYTES = 48 * 1024 * 1024;

/** Keeps object bodies: in memory while all of them fit, and otherwise in a temporary file. */
export class BodyStore {
  readonly #file = new SpillFile();
  #blocks: Blocks;

  constructor(
    private readonly memoryBytes = DEFAULT_MEMORY_BYTES,
    private readonly blockBytes = BLOCK_BYTES,
  ) {
    this.#blocks = new Blocks(blockBytes);
  }

  put(body: Buffer): BodyHandle {
    if (!this.#blocks.file && this.#blocks.bytes + body.length > this.memoryBytes) {
      const spilled = new Blocks(this.blockBytes, this.#file);
      for (let handle = 0; handle < this.#blocks.count; handle++) spilled.put(this.#blocks.get(handle));
      this.#blocks = spilled;
    }
    return this.#blocks.put(body);
  }

  get(handle: BodyHandle): Buffer {
    return this.#blocks.get(handle);
  }

  sizeOf(handle: BodyHandle): number {
    return this.#blocks.sizeOf(handle);
  }

  close(): void {
    this.#file.close();
  }
}

interface Block {
  start: number;
  content: Buffer | Spilled;
}

/** Bodies one after another. None lies across two blocks. */
class Blocks {
  /** Where each body ends. */
  readonly #ends: number[] = [];
  readonly #closed: Block[] = [];
  /** Bodies are added here. With a file, it is used again and again. */
  #open: Buffer;
  #openStart = 0;
  #lastRead: { content: Spilled; bytes: Buffer } | undefined;

  constructor(
    blockBytes: number,
    readonly file?: SpillFile,
  ) {
    this.#open = Buffer.allocUnsafeSlow(blockBytes);
  }

  get count(): number {
    return this.#ends.length;
  }

  get bytes(): number {
    return this.#startOf(this.count);
  }

  put(body: Buffer): BodyHandle {
    const { bytes, file } = this;
    if (bytes - this.#openStart + body.length > this.#open.length) {
      this.#close(this.#open.subarray(0, bytes - this.#openStart));
      // Blocks in memory grow, since the allocator gives only large ones back to the system.
      if (!file) this.#open = Buffer.allocUnsafeSlow(Math.max(body.length, this.#open.length, bytes >> 1));
    }
    if (body.length > this.#open.length) this.#close(body);
    else this.#open.set(body, bytes - this.#openStart);
    return this.#ends.push(bytes + body.length) - 1;
  }

  get(handle: BodyHandle): Buffer {
    const [from, to] = [this.#startOf(handle), this.#startOf(handle + 1)];
    if (from >= this.#openStart) {
      const body = this.#open.subarray(from - this.#openStart, to - this.#openStart);
      return this.file ? Buffer.from(body) : body;
    }
    const { start, content } = this.#closedAt(from);
    return this.#bytesOf(content).subarray(from - start, to - start);
  }

  sizeOf(handle: BodyHandle): number {
    return this.#startOf(handle + 1) - this.#startOf(handle);
  }

  #startOf(handle: BodyHandle): number {
    return this.#ends[handle - 1] ?? 0;
  }

  #close(bytes: Buffer): void {
    if (bytes.length === 0) return;
    this.#closed.push({ start: this.#openStart, content: this.file?.append(bytes) ?? bytes });
    this.#openStart += bytes.length;
  }

  #closedAt(offset: number): Block {
    let low = 0;
    for (let high = this.#closed.length; high - low > 1; ) {
      const middle = (low + high) >> 1;
      if ((this.#closed[middle] as Block).start <= offset) low = middle;
      else high = middle;
    }
    return this.#closed[low] as Block;
  }

  #bytesOf(content: Buffer | Spilled): Buffer {
    if (Buffer.isBuffer(content)) return content;
    if (this.#lastRead?.content !== content)
      this.#lastRead = { content, bytes: (this.file as SpillFile).read(content) };
    return this.#lastRead.bytes;
  }
}
