import { once } from "node:events";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { extract, type Header } from "tar-stream";
import { KubestowError } from "../model/errors.js";
import { LIMITS, overLimit } from "../model/limits.js";
import type { Bytes } from "../model/store.js";
import type { Member } from "./member.js";

/** zlib works on another thread, and each hand-over costs; so it gets large pieces. */
const CHUNK_BYTES = 256 * 1024;
const MAX_FOLDERS_IN_A_ROW = 10_000;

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
