import { once } from "node:events";
import { pipeline, Readable } from "node:stream";
import { createGunzip, createGzip } from "node:zlib";
import { extract, type Header, pack } from "tar-stream";
import { KubestowError } from "../model/errors.js";
import { LIMITS } from "../model/limits.js";
import type { Bytes } from "./encryption.js";

export interface Member {
  name: string;
  content: Buffer;
  /** Only when read. */
  mtime?: Date | undefined;
}

/** zlib works on another thread, and each hand-over costs; so it gets large pieces. */
const CHUNK_BYTES = 256 * 1024;
/** Higher levels take three times as long, to save a tenth. */
const GZIP_LEVEL = 1;
const BLOCK = 512;
const MAX_FOLDERS_IN_A_ROW = 10_000;

/** A gzipped tar of the members, made as they are asked for. */
export function packMembers(batches: AsyncIterable<Iterable<Member>>, mtime: Date): Bytes {
  const gzip = createGzip({ level: GZIP_LEVEL, chunkSize: CHUNK_BYTES });
  return pipeline(Readable.from(tarChunks(batches, mtime), { highWaterMark: 2 }), gzip, () => {});
}

async function* tarChunks(batches: AsyncIterable<Iterable<Member>>, mtime: Date): Bytes {
  const tar = pack();
  const pieces: Uint8Array[] = [];
  tar.on("data", (piece) => pieces.push(piece as Uint8Array));
  let size = 0;
  for await (const batch of batches) {
    for (const { name, content } of batch) {
      await new Promise<void>((resolve, reject) => {
        tar.entry({ name, mtime, mode: 0o600 }, content, (error) => (error ? reject(error) : resolve()));
      });
      size += content.length + BLOCK;
      if (size < CHUNK_BYTES) continue;
      size = 0;
      yield Buffer.concat(pieces.splice(0));
    }
  }
  tar.finalize();
  await once(tar as never, "end");
  yield Buffer.concat(pieces);
}

/** The files in a gzipped tar. Links are refused, and `maxBytes` is enforced before a file is read. */
export async function* unpackMembers(gzipped: Bytes, maxBytes: (name: string) => number): AsyncIterable<Member> {
  const tar = extract();
  const gunzip = createGunzip({ chunkSize: CHUNK_BYTES });
  const feeding = feed(
    pipeline(Readable.from(gzipped), gunzip, () => {}),
    tar,
  );
  let foldersInARow = 0;
  try {
    for await (const entry of tar) {
      const pieces: Uint8Array[] = [];
      checkHeader(entry.header, maxBytes);
      for await (const piece of entry) pieces.push(piece as Uint8Array);
      foldersInARow = entry.header.type === "file" ? 0 : foldersInARow + 1;
      if (foldersInARow > MAX_FOLDERS_IN_A_ROW) throw overLimit("it holds too many empty folders");
      if (foldersInARow > 0) continue;
      feeding.sawMember();
      yield { name: entry.header.name, content: Buffer.concat(pieces), mtime: entry.header.mtime };
    }
  } finally {
    gunzip.destroy();
  }
}

/** Also bounds the bytes that belong to no file: padding and extended headers can hide a bomb as well. */
function feed(source: Bytes, tar: ReturnType<typeof extract>): { sawMember(): void } {
  let total = 0;
  let sinceMember = 0;
  const run = async () => {
    for await (const chunk of source) {
      total += chunk.length;
      sinceMember += chunk.length;
      if (total > LIMITS.unpackedBytes)
        throw overLimit(`it unpacks to more than ${LIMITS.unpackedBytes / 1024 ** 3} GiB`);
      if (sinceMember > LIMITS.indexBytes + 4 * CHUNK_BYTES)
        throw overLimit("it holds too much data outside its files");
      if (!tar.write(chunk)) await once(tar as never, "drain");
    }
    tar.end(undefined as never);
  };
  run().catch((error: Error) => tar.destroy(error));
  return {
    sawMember() {
      sinceMember = 0;
    },
  };
}

function checkHeader({ name, type, size }: Header, maxBytes: (name: string) => number): void {
  if (type !== "file" && type !== "directory") {
    throw new KubestowError("invalid-archive", `its member ${name} is a ${type ?? "special file"}, not a file`);
  }
  if (!(size <= maxBytes(name))) throw overLimit(`its member ${name} is larger than ${maxBytes(name) / 1024 ** 2} MiB`);
}

export function overLimit(reason: string): KubestowError {
  return new KubestowError("over-limit", `${reason}, which is past the limit`, { hint: "see docs/limits.md" });
}
