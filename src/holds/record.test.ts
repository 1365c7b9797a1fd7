import { createHash } from "node:crypto";
import { configMap, cronJob, namespace } from "../testing/objects.js";
import { refusal } from "../testing/refusals.js";
import { Workspace } from "../testing/workspace.js";
import { HoldRecord } from "./record.js";

const JOB = "cronjobs.batch/shop/nightly";
let space: Workspace;
let target;

beforeEach(async () => {
  space = await Workspace.open();
  target = space.target;
  for (const one of [namespace("shop"), cronJob("shop/nightly")]) space.source.put(one);
});
afterEach(() => space.close());

const keepHeld = async () => space.restore((await space.backup()).archive, { keepHeld: true });
const stateMaps = () =>
  [...new Set(target.log.map(({ id }) => id))].filter((id) => id.includes("/kubestow-holds") && target.read(id));

test("50,000 holds with the longest names fit, and leave nothing behind", async () => {
  const noise = (seed, length) =>
    createHash("shake256", { outputLength: length }).update(`${seed}`).digest("hex").slice(0, length);
  const cluster = target.connect();
  const record = await HoldRecord.load(cluster, "kube-system");
  const values = {
    version: "v1",
    held: { spec: { suspend: true } },
    original: { spec: null },
    claims: [],
    state: "kept",
  };
  for (let index = 0; index < 50_000; index++) {
    const id = `cronjobs.batch/${noise(-index, 63)}/${noise(index, 253)}`;
    record.holds.set(id, { id, uid: noise(`uid ${index}`, 36), ...values });
  }
  await record.save(cluster);
  const loaded = await HoldRecord.load(cluster, "kube-system");
  expect([...loaded.holds.keys()].join()).toBe([...record.holds.keys()].join());
  loaded.holds.clear();
  await loaded.save(cluster);
  expect(stateMaps()).toEqual([]);
});

test("a hold does not pass to an object that takes its name", async () => {
  await keepHeld();
  target.remove(JOB);
  target.put(cronJob("shop/nightly", { suspend: true }));
  await space.release();
  expect([target.read(JOB).spec.suspend, stateMaps()]).toEqual([true, []]);
});

test("nor does one that was recorded for an object which a killed run never created", async () => {
  target.before(
    ({ id, verb }) => id === JOB && verb === "create",
    ({ client }) => client.kill(),
  );
  await expect(keepHeld()).rejects.toMatchObject({ held: [JOB] });
  target.put(cronJob("shop/nightly", { suspend: true }));
  await space.release({ force: true });
  expect(target.read(JOB).spec.suspend).toBe(true);
});

test("a record without UIDs, as earlier releases wrote it, goes by name", async () => {
  for (const one of [namespace("shop"), cronJob("shop/nightly", { suspend: true })]) target.put(one);
  const hold = { id: JOB, version: "v1", held: { spec: { suspend: true } }, original: { spec: { suspend: false } } };
  const text = JSON.stringify({ version: 1, holds: [{ ...hold, claims: [], state: "kept" }] });
  target.put(configMap("kube-system/kubestow-holds", { "holds.json": text }));
  await space.release();
  expect(target.read(JOB).spec.suspend).toBe(false);
});

test("a user who cannot read the record gets no complete backup of a held object, until it is set back", async () => {
  await keepHeld();
  target.hooks.push(({ namespace }, forward) =>
    namespace === "kube-system" ? Promise.reject(refusal(403, "Forbidden", "no")) : forward(),
  );
  const backUp = () => space.backup({ context: "target", namespaces: ["shop"] });
  expect(await backUp()).toMatchObject({ result: "incomplete", warnings: [{ code: "held-values-unknown", id: JOB }] });
  target.edit(JOB, { spec: { suspend: false } });
  expect((await backUp()).result).toBe("complete");
});
