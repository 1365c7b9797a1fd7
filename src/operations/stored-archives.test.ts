import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { Journal } from "../model/events.js";
import { archiveAt, filesOf } from "../store/archives.fixture.js";
import { confirmChoice, locateArchive } from "../store/locate-archive.js";
import { openStore, splitLocation } from "../store/open-store.js";
import { forget } from "./forget.js";
import { list } from "./list.js";

const OTHER_UID = "22222222-2222-4222-8222-222222222222";
const on = (day, overrides) => archiveAt(`2025-01-0${day}T12:00Z`, overrides);
const codes = ({ warnings }) => warnings.map(({ code }) => code);

let store;
beforeEach(() => {
  store = mkdtempSync(join(tmpdir(), "kubestow-test-"));
});
afterEach(() => rmSync(store, { recursive: true }));

function put(files) {
  for (const [name, content] of Object.entries(files)) writeFileSync(join(store, name), content);
}

async function latest(query) {
  const journal = new Journal();
  return [basename(await locateArchive({ archive: "latest", store, ...query }, journal)), ...codes(journal)];
}

describe("latest", () => {
  test("is the newest complete backup, and says what it passed over", async () => {
    put(filesOf(on(1), on(2), on(3, { result: "incomplete" }), on(4, { scope: "s" }), on(5, { purpose: "undo" })));
    put({ [on(6).name]: "x", [`${on(7).name}.json`]: "{}" });
    expect(await latest()).toEqual([
      on(2).name,
      "missing-archive",
      "newer-unknown",
      "newer-narrowed",
      "newer-incomplete",
    ]);
  });

  test.each([
    [{ set: "daily-x" }, /daily-x.*2025-01-02T12:00:00.000Z.*daily\b/, { set: "daily" }],
    [{ clusterId: "prod-2", result: "incomplete" }, "prod-2", { clusterId: "prod" }],
    [{ clusterUid: OTHER_UID }, OTHER_UID, { clusterId: on(1).receipt.clusterUid }],
  ])("does not choose between one series and %j", async (other, facts, query) => {
    put(filesOf(on(1), on(2, other)));
    await expect(latest()).rejects.toMatchObject({ code: "ambiguous-latest", message: expect.stringMatching(facts) });
    expect(await latest(query)).toEqual([on(1).name]);
  });

  test("does not choose between backups of different namespaces", async () => {
    put(filesOf(on(1, { scope: "a" })));
    expect(await latest()).toEqual([on(1).name]);
    put(filesOf(on(2, { scope: "b" })));
    await expect(latest()).rejects.toMatchObject({ code: "ambiguous-latest" });
  });

  test("is narrowed by a set's version or file, and by time", async () => {
    put(filesOf(on(1), on(2, { setVersion: 2 }), on(3, { setVersion: 2 })));
    const spec = "spec: {version: 1, include: [{resources: [secrets]}]}";
    put({ "mine.yaml": `apiVersion: kubestow/v1\nkind: ResourceSet\nmetadata: {name: daily}\n${spec}` });
    for (const [query, day] of [
      [{ set: "daily@1" }, 1],
      [{ set: join(store, "mine.yaml") }, 3],
      [{ before: "2025-01-03" }, 2],
      [{ before: "2025-01-03T12:00:00Z" }, 2],
      [{ before: "2025-01-03 12:01" }, 3],
      [{ before: "2025-01-03T12:01+01:00" }, 2],
    ]) {
      expect(await latest(query)).toEqual([on(day).name]);
    }
    for (const before of ["yesterday", "2025-02-30", "1", "01/02/2025", "2025-01-03T25:00"])
      await expect(latest({ before })).rejects.toMatchObject({ code: "usage" });
  });

  test("never falls back on an incomplete archive, and warns of a date in the future", async () => {
    await expect(latest()).rejects.toMatchObject({ code: "no-archive" });
    put(filesOf(on(1, { result: "incomplete" })));
    const hint = expect.stringContaining(on(1).name);
    await expect(latest()).rejects.toMatchObject({ code: "no-complete-archive", hint });
    put(filesOf(archiveAt("2999-01-01")));
    expect(await latest()).toEqual([archiveAt("2999-01-01").name, "archive-from-future"]);
  });

  test("must turn out to be what its receipt claimed", () => {
    const opened = (name, result) => ({
      location: `s3://b/${name}`,
      format: "kubestow",
      manifest: { set: { name: "daily" }, cluster: { id: "prod" }, createdAt: on(1).receipt.time, purpose: "backup" },
      closing: { result },
    });
    confirmChoice({ archive: "latest" }, opened(on(1).name, "complete"));
    confirmChoice({ archive: "renamed.age" }, opened("renamed.age", "incomplete"));
    for (const archive of [opened(on(2).name, "complete"), opened(on(1).name, "incomplete")])
      expect(() => confirmChoice({ archive: "latest" }, archive)).toThrow(
        expect.objectContaining({ code: "false-receipt" }),
      );
  });
});

test("an archive whose receipt is absent, broken, huge or another's is unknown, and is never removed", async () => {
  put(filesOf(on(1), on(2), on(3), on(4), on(6), on(7)));
  put({
    [`${on(1).name}.json`]: "{",
    [`${on(2).name}.json`]: " ".repeat(100_000),
    [`${on(3).name}.json`]: JSON.stringify(on(7).receipt),
    [on(4).name]: "",
    [on(5).name]: "x",
    [`${on(6).name}.json`]: `\uFEFF${JSON.stringify({ ...on(6).receipt, added: "later" })}\r\n`,
  });
  const { archives } = await list({ store });
  expect(archives.map(({ result }) => result)).toEqual(["complete", "complete", ...Array(5).fill("unknown")]);
  // Each fault has a reason of its own.
  expect(new Set(archives.flatMap(({ reason }) => reason ?? [])).size).toBe(5);
  const report = await forget({ store, keepLast: 1 });
  expect(report.counts).toEqual({ archives: 7, kept: 6, removed: 1, failed: 0 });
  expect(codes(report)).toEqual(Array(4).fill("unusable-receipt"));
});

test("forget counts per series, touches nothing else, and first shows what it would do", async () => {
  const others = [{ set: "x-daily" }, { set: "daily-x" }, { clusterId: "prod2" }, { clusterUid: OTHER_UID }];
  const staying = {
    ...filesOf(on(9), ...[...others, { scope: "s" }, { purpose: "undo" }].map((other, index) => on(index + 1, other))),
    "notes.txt": "a stranger's",
    "photos.tar.gz.age": "a stranger's",
  };
  put({ ...staying, ...filesOf(on(8)) });
  const before = readdirSync(store);
  await expect(forget({ store })).rejects.toMatchObject({ code: "usage" });
  expect(codes(await forget({ store, keepLast: 1, set: "dail" }))).toEqual(["no-archive"]);
  const plan = await forget({ store, keepLast: 1, dryRun: true });
  expect(readdirSync(store)).toEqual(before);
  expect(await forget({ store, keepLast: 1 })).toEqual({ ...plan, dryRun: false });
  expect(readdirSync(store).sort()).toEqual(Object.keys(staying).sort());
});

test.each(["", "s3:/bucket", "s3://", "s3://key:hunter2@b", "https://key:hunter2@host", "s3://b/a//c", "s3://b/../c"])(
  "%j is no store",
  async (location) => {
    const message = expect.not.stringContaining("hunter2");
    await expect(openStore(location, {})).rejects.toMatchObject({ code: "invalid-store", message });
  },
);

test.each(["s3://bucket", "s3://bucket/prefix/"])("%s is no archive", (location) => {
  expect(() => splitLocation(location)).toThrow(expect.objectContaining({ code: "usage" }));
});
