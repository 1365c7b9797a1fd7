import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { jsonText, legalName, nested, SEED } from "../json/json.fixture.js";
import { LIMITS } from "../model/limits.js";
import { useFiles } from "../resourceset/sets.fixture.js";
import { read, unseal, widget, write } from "./archive.fixture.js";
import { BodyStore } from "./body-store.js";
import { memberName } from "./member.js";

const files = useFiles();

test("any JSON value and any legal name survive the archive, and `tar x`", async () => {
  const contents = fc.uniqueArray(fc.tuple(legalName, jsonText), {
    selector: ([name]) => name,
    minLength: 20,
    maxLength: 60,
  });
  const check = async (pairs) => {
    const objects = pairs.map(([name, spec]) => widget(name, spec));
    const archive = await write(objects);
    expect(await read(archive)).toEqual(new Map(objects.map(({ identity, bytes }) => [identity.name, `${bytes}`])));

    const cwd = dirname(files({ "a.tgz": await unseal(archive) }));
    execFileSync("tar", ["xzf", "a.tgz"], { cwd });
    const folder = join(cwd, "objects/widgets.example.test/shop");
    const names = readdirSync(folder);
    expect(names.map((name) => readFileSync(join(folder, name), "utf8")).sort()).toEqual(
      objects.map(({ bytes }) => `${bytes}`).sort(),
    );
    expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(objects.length);
  };
  await fc.assert(fc.asyncProperty(contents, check), { ...SEED, numRuns: 15 });
});

test.each([
  ["db-1.x", "db-1.x"],
  ["system:Admin", "system%3A%41dmin"],
  ["con", "%63on"],
  [".é", "%2E%C3%A9"],
  ["a".repeat(253), expect.stringMatching(/^a{167}~[0-9a-f]{32}$/)],
])("the file of name %#", (name, file) => {
  expect(/^objects\/nodes\/(.*)\.json$/.exec(memberName({ resource: "nodes", name }))[1]).toEqual(file);
});

test("holds the deepest object that the API server stores", async () => {
  const deep = widget("deep", nested(LIMITS.nesting - 1));
  expect((await read(await write([deep]))).get("deep")).toBe(`${deep.bytes}`);
});

test("an object that no reader would take fails the backup by name", async () => {
  const huge = widget("huge", `"${"a".repeat(LIMITS.objectBytes)}"`);
  await expect(write([huge])).rejects.toMatchObject({
    code: "over-limit",
    message: expect.stringContaining("widgets.example.test/shop/huge"),
  });
});

test("bodies come back from memory and from the spill file", () => {
  const sizes = fc.array(fc.oneof(fc.nat(3000), fc.constantFrom(0, 32_768, 100_000)), { size: "medium" });
  const check = (lengths, memory) => {
    const store = new BodyStore(memory);
    const stored = lengths.map((size) => {
      const body = randomBytes(size);
      const handle = store.put(body);
      return { body, handle, early: store.get(handle) };
    });
    const found = [...stored, ...stored.toReversed()].map(({ body, handle }) => [body, store.get(handle)]);
    // What was read stays as it is, whatever is put or read afterwards.
    found.push(...stored.map(({ body, early }) => [body, early]));
    expect(stored.map(({ handle }) => store.sizeOf(handle))).toEqual(lengths);
    store.close();
    expect(found.filter(([body, copy]) => !body.equals(copy))).toEqual([]);
  };
  fc.assert(fc.property(sizes, fc.nat(200_000), check), SEED);
});
