import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { kubestow, scratch } from "./support/index.js";
import { tarball } from "./support/other-tools.js";

const MIB = 1024 * 1024;
const withData = (data) => [
  "configmaps.#v1/shop/a.json",
  `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"shop"},"data":${data}}`,
];

// Parsing any of these would take more memory than the program is given.
test.each([
  ["an object of 64 MiB", () => tarball([withData(`"${"a".repeat(64 * MIB)}"`)]), /larger than 32 MiB/],
  ["ten million levels", () => tarball([withData("[".repeat(1e7) + "]".repeat(1e7))]), /nested more than 10000/],
  [
    "4 GiB of padding",
    async () => Buffer.concat([await tarball([withData("{}")]), ...Array(512).fill(gzipSync(Buffer.alloc(8 * MIB)))]),
    /outside its files/,
  ],
])("%s is refused within a heap of 48 MiB", async (_, make, message) => {
  const file = join(scratch({ "bomb.tar.gz": await make() }), "bomb.tar.gz");
  const env = { NODE_OPTIONS: "--max-old-space-size=48" };
  expect(await kubestow(["verify", file, "-o", "json"], { env })).toMatchObject({
    code: 1,
    report: { error: { code: "over-limit", message: expect.stringMatching(message) } },
  });
});
