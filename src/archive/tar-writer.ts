import { pipeline, Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { promisify } from "node:util";
import { createGzip } from "node:zlib";
import { pack } from "tar-stream";
import type { Bytes } from "../model/store.js";
import type { Member } from "./member.js";

/** zlib works on another thread, and waits for this one after each piece. So the pieces grow with the archive. */
const CHUNK_BYTES = { least: 256 * 1024, most: 4 * 1024 * 1024 };
const GZIP = {
  // Higher levels take up to three times as long, to save a tenth.
  level: 3,
  // In keys and certificates, a wider window finds only false matches, and takes a third longer.
  windowBits: 14,
  memLevel: 9,
  chunkSize: CHUNK_BYTES.most,
  readableHighWaterMark: CHUNK_BYTES.most,
  writableHighWaterMark: CHUNK_BYTES.most,
};
const USTAR_NAME_BYTES = 100;

type Batches = AsyncIterable<Iterable<Member>>;

/** A gzipped tar of the members, made as they are asked for. */
export async function* packMembers(batches: Batches, mtime: Date): Bytes {
  // The next chunk is made while zlib works on this one. An error reaches the reader through the last stream.
  yield* pipeline(Readable.from(tarChunks(batches, mtime), { highWaterMark: 1 }), createGzip(GZIP), () => {});
}

async function* tarChunks(batches: Batches, mtime: Date): Bytes {
  const pieces: Buffer[] = [];
  let size = 0;
  let given = 0;
  const tar = pack().on("data", (piece) => {
    pieces.push(piece as Buffer);
    size += (piece as Buffer).length;
  });
  const add = promisify(tar.entry.bind(tar)) as (header: object, content: Buffer) => Promise<void>;
  for await (const batch of batches) {
    for (const { name, content } of batch) {
      // Some readers of logs know long names only as PAX records.
      await add({ name, mtime, mode: 0o600, pax: name.length > USTAR_NAME_BYTES ? {} : undefined }, content);
      if (size - given < Math.min(CHUNK_BYTES.least + given / 32, CHUNK_BYTES.most)) continue;
      given = size;
      yield Buffer.concat(pieces.splice(0));
    }
  }
  tar.finalize();
  await finished(tar as never);
  yield Buffer.concat(pieces);
}
