import { cronJob, deployment, namespace, secret } from "../testing/objects.js";
import { Workspace } from "../testing/workspace.js";

const DB = "secrets/shop/db";
const job = (name) => `cronjobs.batch/shop/${name}`;
let space: Workspace;
let source;
let target;

beforeEach(async () => {
  space = await Workspace.open();
  ({ source, target } = space);
  for (const one of [namespace("shop"), cronJob("shop/a"), cronJob("shop/b"), secret("shop/db", { password: "one" })])
    source.put(one);
});
afterEach(() => space.close());

const STAGES = [{ name: "first", match: [{ names: ["a"] }] }];
const migrate = (stages = [], options = {}) =>
  space.migrate({ set: space.setFile({ include: [{ namespaces: ["shop"] }], restore: { stages } }), ...options });
const whenWriting = (id, act) => target.before((request) => request.isWrite && request.id === id, act);
const rotate = (password) => source.put(secret("shop/db", { password }));
const isLive = (cluster, name) => cluster.read(job(name))?.spec.suspend === false;
const named = ({ warnings }) => warnings.filter(({ code }) => code === "source-changed").map(({ id }) => id);

test("what is created or changed meanwhile is carried over unasked, and one undo removes it all", async () => {
  whenWriting(DB, () => {
    rotate("two");
    source.put(cronJob("shop/late"));
    source.edit(job("a"), { spec: { schedule: "5 5 5 5 *" } });
  });
  const report = await migrate();
  expect(report).toMatchObject({ result: "complete", counts: { updated: 0, failed: 0 } });
  expect(report.objects).toContainEqual({ id: DB, outcome: "created" });
  expect([atob(target.read(DB).data.password), target.read(job("a")).spec.schedule]).toEqual(["two", "5 5 5 5 *"]);
  for (const name of ["a", "b", "late"]) expect([isLive(source, name), isLive(target, name)]).toEqual([false, true]);
  await space.restore(report.undo.archive, { prune: true, yes: true });
  expect(target.read("namespaces/shop")).toBeUndefined();
});

test("the undo of two rounds has the target's own value, not the first round's", async () => {
  for (const one of [namespace("shop"), secret("shop/db", { password: "own" })]) target.put(one);
  whenWriting(DB, () => rotate("two"));
  await space.restore((await migrate([], { yes: true })).undo.archive, { prune: true, yes: true });
  expect(atob(target.read(DB).data.password)).toBe("own");
});

test("a later round does not replace what somebody has changed in the target", async () => {
  whenWriting(DB, () => rotate("two"));
  const hasCopy = () => target.read(DB) && space.events.filter(({ name }) => name?.startsWith("backing up")).length > 1;
  source.before(hasCopy, () => target.put(secret("shop/db", { password: "theirs" })));
  expect((await migrate()).objects).toContainEqual(expect.objectContaining({ id: DB, outcome: "failed" }));
  expect(atob(target.read(DB).data.password)).toBe("theirs");
});

test("the copy of what is deleted meanwhile stays held, and is named until it is gone", async () => {
  whenWriting(DB, () => source.remove(job("b")));
  for (const report of [await migrate(), await migrate()]) {
    expect([report.result, named(report), report.held]).toEqual(["incomplete", [job("b")], [job("b")]]);
    expect([isLive(target, "a"), isLive(target, "b"), isLive(source, "a")]).toEqual([true, false, false]);
  }
  target.remove(job("b"));
  expect((await migrate()).result).toBe("complete");
});

test("a source that never rests is named after three rounds", async () => {
  let rotations = 0;
  target.hooks.push((request, forward) => {
    if (request.isWrite && request.id === DB) rotate(`${++rotations}`);
    return forward();
  });
  const report = await migrate();
  expect([report.result, named(report)]).toEqual(["incomplete", [DB]]);
});

test("a change to a stage that is already live is named, and not written over it", async () => {
  whenWriting(DB, () => [rotate("two"), source.edit(job("a"), { spec: { schedule: "5 5 5 5 *" } })]);
  expect(named(await migrate(STAGES))).toEqual([job("a")]);
  expect([atob(target.read(DB).data.password), target.read(job("a")).spec.schedule]).toEqual(["two", "0 0 1 1 *"]);
});

test("a hold that is undone after the first stage stops the next", async () => {
  whenWriting(DB, () => source.edit(job("b"), { spec: { suspend: false } }));
  await expect(migrate(STAGES)).rejects.toMatchObject({
    code: "hold-undone",
    held: [job("b")],
    heldInSource: [job("a"), job("b")],
  });
  expect(isLive(target, "b")).toBe(false);
});

test.each(["shop", "store"])("the source is not released while a copy in %s is live", async (into) => {
  const copy = (id) => id.replace("/shop/", `/${into}/`);
  whenWriting(copy(job("b")), () => target.edit(copy(job("a")), { spec: { suspend: false } }));
  target.before(
    ({ id, verb }) => id === copy(job("b")) && verb === "patch",
    () => target.remove(copy(DB)),
  );
  const report = await migrate([], { concurrency: 1, mapNamespaces: { shop: into } });
  expect([report.result, isLive(source, "a")]).toEqual(["incomplete", false]);
});

test("the undo of a failed migration starts no controller, and runs no finalizer of a copy", async () => {
  const operator = "deployments.apps/default/operator";
  target.put(deployment("default/operator", { replicas: 2 }));
  source.edit(job("a"), { metadata: { finalizers: ["example.test/machine"] } });
  target.before(
    ({ id, verb }) => id === job("b") && verb === "patch",
    () => target.remove(DB),
  );
  const controllers = [{ resource: "deployments.apps", namespace: "default", name: "operator" }];
  const set = space.setFile({ include: [{ namespaces: ["shop"] }], restore: { controllers } });
  const failed = await space.migrate({ set, yes: true, concurrency: 1 });
  expect([failed.result, isLive(source, "a")]).toEqual(["incomplete", true]);

  const undone = await space.restore(failed.undo.archive, { prune: true, yes: true });
  expect([undone.result, undone.held.sort()]).toEqual(["incomplete", [job("a"), operator]]);
  expect([target.read(operator).spec.replicas, target.read(job("b"))]).toEqual([0, undefined]);
  expect(target.read(job("a")).metadata.deletionTimestamp).toBeUndefined();
  expect((await space.restore(failed.archive, { yes: true })).result).toBe("incomplete");
  expect(isLive(target, "a")).toBe(false);
});
