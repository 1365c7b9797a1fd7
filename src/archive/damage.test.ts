import { randomBytes } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import fc from "fast-check";
import { nested, SEED } from "../json/json.fixture.js";
import { LIMITS } from "../model/limits.js";
import { forge, membersOf, read, seal, tarOf, unseal, widget, write } from "./archive.fixture.js";

const MIB = 1024 * 1024;
const small = await write([widget("a"), widget("b")]);
const [manifest, a, b, summary] = await membersOf(small);
const edited = (member, from, to) => ({ ...member, content: `${member.content}`.replace(from, to) });
const refusal = (bytes) =>
  read(bytes).then(
    () => "accepted",
    ({ code, message }) => `${code}: ${message}`,
  );

test("an archive that is packed again unchanged is still whole", async () => {
  const folder = { name: "objects/", type: "directory" };
  expect([...(await read(await forge([manifest, folder, a, b, summary]))).keys()]).toEqual(["a", "b"]);
});

test("a folder that claims a size does not stall the reader", async () => {
  const folder = { name: "objects/", type: "directory", pax: { size: "512" } };
  expect([...(await read(await forge([manifest, folder, a, b, summary]))).keys()]).toEqual(["a", "b"]);
});

test.each([
  ["a symbolic link", [manifest, { name: a.name, type: "symlink", linkname: "b.json" }], /^invalid-archive: .*symlink/],
  ["a hard link", [manifest, { name: a.name, type: "link", linkname: b.name }], /^invalid-archive: .*\blink/],
  ["a path that leaves the folder", [manifest, { ...a, name: "../a.json" }], /^invalid-archive: .*\.\.\/a.json/],
  ["a member twice", [manifest, a, a, summary], /^invalid-archive: .*widgets.example.test\/shop\/a\b(?!\.)/],
  ["a second manifest", [manifest, manifest, a, b, summary], /^invalid-archive: .*manifest.json/],
  ["a second summary", [manifest, a, b, summary, summary], /^invalid-archive: .*summary.json/],
  ["an object after the summary", [manifest, a, summary, b], /^invalid-archive: .*b.json/],
  ["another name in the body", [manifest, { ...a, content: b.content }], /^invalid-archive: .*a.json/],
  ["another namespace in the body", [manifest, edited(a, "shop", "kube-system")], /^invalid-archive: .*a.json/],
  ["another group in the body", [manifest, edited(a, "example.test", "apps")], /^invalid-archive: .*a.json/],
  ["an illegal name", [manifest, edited(a, '"a"', '"../x"')], /^invalid-archive: .*metadata.name/],
  [
    "a label that is no text",
    [manifest, edited(a, '"name"', '"labels":{"a":1},"name"')],
    /^invalid-archive: .*metadata.labels/,
  ],
  [
    "a nameless owner",
    [manifest, edited(a, '"name"', '"ownerReferences":[{}],"name"')],
    /^invalid-archive: .*metadata.ownerRef/,
  ],
  ["a list for an object", [manifest, { ...a, content: "[]" }], /^invalid-archive: .*a.json.*body/],
  ["a body that is not JSON", [manifest, edited(a, "{}", "s3cret")], /^invalid-archive: (?!.*s3cret).*a.json.*JSON/],
  [
    "zeros in a long string",
    [manifest, edited(a, "{}", `{"key":"${"A".repeat(MIB)}\0\0"}`)],
    /^invalid-archive: .*a.json.*JSON/,
  ],
  ["a changed body", [manifest, edited(a, "{}", "[]"), b, summary], /^invalid-archive: .*digest/],
  ["a changed manifest", [edited(manifest, "here", "there"), a, b, summary], /^invalid-archive: .*digest/],
  ["a member removed", [manifest, a, summary], /^invalid-archive: .*\b1\b.*\b2\b/],
  ["no summary", [manifest, a, b], /^invalid-archive: .*summary.json/],
  ["no manifest", [a, b, summary], /^invalid-archive/],
  ["a newer format", [edited(manifest, /"formatVersion": 2/, '"formatVersion": 4')], /^newer-format: .*\b4\b/],
  [
    "a newer format that has links",
    [edited(manifest, /"formatVersion": 2/, '"formatVersion": 4'), { name: a.name, type: "link", linkname: b.name }],
    /^newer-format/,
  ],
  ["too deep an object", [manifest, edited(a, "{}", nested(LIMITS.nesting))], /^over-limit: .*a.json.*10000/],
  [
    "a deep manifest",
    [edited(manifest, '"include": [', `"include": [${'{"except":['.repeat(4000)}${"]}".repeat(4000)},`)],
    /^invalid-archive/,
  ],
])("refuses %s", async (_, members, message) => {
  expect(await refusal(await forge(members))).toMatch(message);
});

describe("with the limits scaled down", () => {
  const real = { ...LIMITS };
  afterEach(() => Object.assign(LIMITS, real));
  const widgets = (count, spec?) => Array.from({ length: count }, (_, index) => widget(`w${index}`, spec));

  test("as many objects as the limit come back, and one more is neither written nor read", async () => {
    const [full, over] = [await write(widgets(400)), await write(widgets(401))];
    LIMITS.objects = 400;
    expect([...(await read(full)).values()]).toEqual(widgets(400).map(({ bytes }) => `${bytes}`));
    expect(await refusal(over)).toMatch(/^over-limit: .*\b400\b/);
    await expect(write(widgets(401))).rejects.toMatchObject({
      code: "over-limit",
      message: expect.stringContaining("400"),
    });
  });

  test("too many members are refused before most of them are parsed", async () => {
    const members = await membersOf(await write(widgets(500)));
    LIMITS.objects = 400;
    expect(await refusal(await forge(members.with(100, { ...members[100], content: "?" })))).toMatch(/^over-limit/);
  });

  test.each([
    [{ objects: 18 }, /^over-limit: .*\b18 objects/],
    [{ unpackedBytes: 24 * MIB }, /^over-limit: .*24 MiB/],
  ])("with %j, an archive that compresses well is refused before most of it is parsed", async (limits, message) => {
    const members = await membersOf(await write(widgets(30, `"${"a".repeat(MIB)}"`)));
    const archive = await forge(members.with(5, { ...members[5], content: "?" }));
    expect(await refusal(archive)).toMatch(/^invalid-archive/);
    Object.assign(LIMITS, limits);
    expect(await refusal(archive)).toMatch(message);
  });

  test("an archive that compresses badly comes back whole, and is still refused past the limit", async () => {
    const large = widgets(12).map((_, index) => widget(`w${index}`, `"${randomBytes(MIB).toString("base64")}"`));
    const archive = await write(large);
    LIMITS.unpackedBytes = 128 * 12 * MIB;
    const bodies = [...(await read(archive)).values()];
    expect(large.every(({ bytes }, index) => `${bytes}` === bodies[index])).toBe(true);
    LIMITS.unpackedBytes = 14 * MIB;
    expect(await refusal(archive)).toMatch(/^over-limit/);
  });

  test("format 1 keeps the limits that it was written under", async () => {
    const archive = await write(widgets(20, `"${"a".repeat(MIB)}"`), { formatVersion: 1 });
    Object.assign(LIMITS, { objects: 10, unpackedBytes: 16 * MIB });
    expect((await read(archive)).size).toBe(20);
  });

  test("too many bytes are neither written nor read", async () => {
    const large = widgets(20, `"${"a".repeat(MIB)}"`);
    const archive = await write(large);
    Object.assign(LIMITS, { unpackedBytes: 16 * MIB, indexBytes: 2 * MIB });
    expect(await refusal(archive)).toMatch(/^over-limit/);
    await expect(write(large)).rejects.toMatchObject({ code: "over-limit" });
  });
});

describe("bombs", () => {
  // Gzip streams can be joined, so gigabytes cost only one small piece.
  const bomb = (start, piece, times) => seal(Buffer.concat([gzipSync(start), ...Array(times).fill(gzipSync(piece))]));
  const unfinished = async (members) => (await tarOf(members)).subarray(0, -1024);
  const zeros = Buffer.alloc(8 * MIB);

  test("a member past the limit is refused by its header", async () => {
    const tar = await tarOf([manifest, { name: a.name, content: Buffer.alloc(LIMITS.objectBytes + 1) }]);
    expect(await refusal(await seal(gzipSync(tar.subarray(0, MIB))))).toMatch(/^over-limit: .*a.json.*32 MiB/);
  });

  test("8 GiB of padding", async () => {
    const archive = await bomb(await tarOf([manifest, a, b, summary]), zeros, 1024);
    expect(await refusal(archive)).toMatch(/^over-limit/);
  });

  test("millions of folders", async () => {
    const folder = await unfinished([{ name: "objects/", type: "directory" }]);
    const archive = await bomb(await unfinished([manifest]), Buffer.concat(Array(16_384).fill(folder)), 500);
    expect(await refusal(archive)).toMatch(/^over-limit: .*folders/);
  });

  test("millions of values", async () => {
    const many = (count) => `[${Array(count).fill("{}")}]`;
    const large = widget("a", many(LIMITS.values));
    await expect(write([large])).rejects.toThrow(/4000000 values/);
    expect(await refusal(await forge([manifest, { ...a, content: large.bytes }]))).toMatch(/^over-limit: .*4000000/);
    const withWarnings = (count) => forge([manifest, a, b, edited(summary, "[]", many(count))]);
    expect(await refusal(await withWarnings(LIMITS.summaryContainers))).toMatch(/^over-limit: .*5000000/);
    expect(await refusal(await withWarnings(2e6))).toMatch(/^invalid-archive: .*warnings\[0\]/);
  });

  test("an encryption header without end", async () => {
    const stanza = `-> X25519 ${"A".repeat(43)}\n${"A".repeat(43)}\n`;
    expect(await refusal(Buffer.from(`age-encryption.org/v1\n${stanza.repeat(100_000)}`))).toMatch(
      /^over-limit: .*header/,
    );
  });
});

test.each([
  ["objects", 1],
  ["unpackedBytes", 2048],
])("the limit on %s binds readers and writers", async (key, lowered) => {
  const real = LIMITS[key];
  LIMITS[key] = lowered;
  try {
    expect(await refusal(small)).toMatch(/^over-limit/);
    await expect(write([widget("a"), widget("b")])).rejects.toMatchObject({ code: "over-limit" });
  } finally {
    LIMITS[key] = real;
  }
});

test("a file that is cut, altered or extended anywhere is refused", async () => {
  const large = await write([widget("a", `"${randomBytes(140_000).toString("base64")}"`)]);
  // age seals chunks of 64 KiB one by one, so a cut between two is the hardest to see.
  const payload = large.indexOf("\n", large.indexOf("\n--- ") + 1) + 1 + 16;
  const edges = [0, 1, 2].flatMap((chunk) => [-1, 0, 1, 16].map((off) => payload + chunk * (65_536 + 16) + off));
  const offsets = [
    0,
    1,
    21,
    22,
    60,
    130,
    large.length - 1,
    ...edges,
    ...fc.sample(fc.nat(large.length - 1), { ...SEED, numRuns: 25 }),
  ];
  const damaged = offsets.flatMap((at) => [large.subarray(0, at), Buffer.from(large).fill(large[at] ^ 1, at, at + 1)]);
  for (const bytes of [...damaged, Buffer.concat([large, Buffer.alloc(1)])]) {
    expect(await refusal(bytes)).toMatch(/^(invalid-archive|wrong-key): .*the-file/);
  }
});

test("fuzzed bytes inside the encryption never change an object", async () => {
  const [tar, original] = [gunzipSync(await unseal(small)), await read(small)];
  const check = async (changes, cut) => {
    const bytes = Buffer.from(tar);
    for (const [at, byte] of changes) bytes[bytes.length - 1 - at] = byte;
    await read(await seal(gzipSync(bytes.subarray(0, bytes.length - cut)))).then(
      (bodies) => expect(bodies).toEqual(original),
      (error) => expect(error.code).toMatch(/^(invalid-archive|over-limit)$/),
    );
  };
  const changes = fc.array(fc.tuple(fc.nat(5000), fc.nat(255)), { maxLength: 3 });
  await fc.assert(fc.asyncProperty(changes, fc.oneof(fc.constant(0), fc.nat(5000)), check), { ...SEED, numRuns: 50 });
});

test("a backup with too many recipients is refused, and an undo is not", async () => {
  const real = LIMITS.recipients;
  try {
    LIMITS.recipients = 1;
    expect(await refusal(small)).toBe("accepted");
    LIMITS.recipients = 0;
    expect(await refusal(small)).toMatch(/^over-limit: .*0 recipients/);
    expect(await refusal(await write([widget("a")], { purpose: "undo" }))).toBe("accepted");
  } finally {
    LIMITS.recipients = real;
  }
});
