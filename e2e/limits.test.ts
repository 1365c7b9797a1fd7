import { once } from "node:events";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { pack } from "tar-stream";
import { CLI, run, scratch } from "./support/index.js";
import { tarball } from "./support/other-tools.js";

const MIB = 1024 * 1024;
const withData = (data) => [
  "configmaps.#v1/shop/a.json",
  `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"shop"},"data":${data}}`,
];

const zeros = (mebibytes) => Array(mebibytes / 8).fill(gzipSync(Buffer.alloc(8 * MIB)));

async function hugeObject() {
  const tar = pack();
  tar.entry({ name: withData("")[0], size: 4096 * MIB });
  await once(tar, "readable");
  return Buffer.concat([gzipSync(tar.read()), ...zeros(4096)]);
}

// Parsing any of these would take more memory than the program is given.
test.each([
  ["an object of 4 GiB", hugeObject, /32 MiB/],
  ["ten million levels", () => tarball([withData("[".repeat(1e7) + "]".repeat(1e7))]), /10000/],
  ["4 GiB of padding", async () => Buffer.concat([await tarball([withData("{}")]), ...zeros(4096)]), /bomb.tar.gz/],
])("%s is refused within 1.5 GiB of address space and 48 MiB of heap", async (_, make, message) => {
  const file = join(scratch({ "bomb.tar.gz": await make() }), "bomb.tar.gz");
  const verify = [process.execPath, "--max-old-space-size=48", CLI, "verify", file, "-o", "json"];
  expect(await run("sh", ["-c", `ulimit -d ${1536 * 1024}; exec "$@"`, "sh", ...verify])).toMatchObject({
    code: 1,
    report: { error: { code: "over-limit", message: expect.stringMatching(message) } },
  });
});
