import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { gunzipSync, inflateRawSync } from "node:zlib";
import { unpackMembers } from "./tar-reader.js";
import { packMembers } from "./tar-writer.js";

const MIB = 1024 * 1024;
const noise = (bytes) => Buffer.from(createHash("shake256", { outputLength: bytes * 0.75 }).digest("base64"));
const [KEYS, TEXT] = [noise(MIB), Buffer.alloc(MIB, "some text ")];
const named = (contents) => contents.map((content, index) => ({ name: `file-${index}`, content }));
const packed = (members) => buffer(packMembers(Readable.from([members]), new Date()));

async function unpacked(bytes) {
  const found = [];
  for await (const { name, content } of unpackMembers(Readable.from([bytes]), () => Infinity))
    found.push([name, `${content}`]);
  return found;
}

test("a name survives with any length, with a slash at any place, and with any letters", async () => {
  const lengths = Array.from({ length: 253 }, (_, index) => index + 1);
  const files = ["x", "y".repeat(200), "größe-雪"];
  const names = lengths.flatMap((length) => files.map((file) => `${"a".repeat(length)}/${file}`));
  const bytes = await packed(names.map((name) => ({ name, content: Buffer.from(name) })));
  expect(await unpacked(bytes)).toEqual(names.map((name) => [name, name]));
  const options = { input: bytes, encoding: "utf8", env: { ...process.env, LC_ALL: "C.UTF-8" } };
  expect(execFileSync("tar", ["tz"], options)).toBe(`${names.join("\n")}\n`);
});

test("it is one gzip member, since some readers stop after the first", async () => {
  const contents = [TEXT, KEYS, KEYS, TEXT, Buffer.alloc(0), KEYS];
  const bytes = await packed(named(contents));
  const GZIP_HEADER_BYTES = 10;
  expect(inflateRawSync(bytes.subarray(GZIP_HEADER_BYTES)).equals(gunzipSync(bytes))).toBe(true);
  const text = execFileSync("tar", ["xzO"], { input: bytes, encoding: "utf8", maxBuffer: 8 * MIB });
  expect(text === contents.join("")).toBe(true);
});

function endless() {
  const state = { taken: 0 };
  const source = new EventEmitter();
  async function* batches() {
    try {
      for (;;) yield named([++state.taken % 2 ? KEYS : TEXT]);
    } finally {
      source.emit("close");
    }
  }
  return {
    state,
    closed: once(source, "close"),
    chunks: packMembers(batches(), new Date())[Symbol.asyncIterator](),
  };
}

test("a reader that waits holds the source back", async () => {
  const { state, chunks } = endless();
  await chunks.next();
  await sleep(300);
  expect(state.taken).toBeLessThan(24);
  await chunks.return();
});

test("a reader may leave at any moment, and the source is closed", async () => {
  for (let turns = 0; turns < 12; turns++) {
    const { closed, chunks } = endless();
    for (let turn = 0; turn <= turns; turn++) await (turn % 2 ? setImmediate() : chunks.next());
    await chunks.return();
    await expect(closed).resolves.toEqual([]);
  }
});

test("a source that fails, fails the whole with its own error", async () => {
  const error = new Error("the cluster is gone");
  async function* batches() {
    yield named([TEXT, KEYS]);
    throw error;
  }
  await expect(buffer(packMembers(batches(), new Date()))).rejects.toBe(error);
});
