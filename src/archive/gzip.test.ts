import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gunzipSync, inflateRawSync } from "node:zlib";
import { gzip } from "./gzip.js";

const MIB = 1024 * 1024;
const packed = (pieces) => buffer(gzip(Readable.from([pieces])));

test.each([
  ["nothing", []],
  ["exactly two chunks", [Buffer.alloc(MIB, "ab")]],
  ["keys between text", [Buffer.alloc(7, "a"), randomBytes(9 * MIB), Buffer.alloc(9 * MIB, "text"), randomBytes(99)]],
])("%s comes back from one gzip member", async (_, pieces) => {
  const [bytes, whole] = [await packed(pieces), Buffer.concat(pieces)];
  expect(gunzipSync(bytes).equals(whole)).toBe(true);
  // Some readers stop after the first member.
  expect(inflateRawSync(bytes.subarray(10)).equals(whole)).toBe(true);
});

test("objects that resemble each other keep the wide window", async () => {
  const object = randomBytes(10_000);
  expect((await packed(Array(600).fill(object))).length).toBeLessThan(600 * 10_000 * 0.1);
});
