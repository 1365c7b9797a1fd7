import { configMap, crd, cronJob, namespace, ownedBy, secret, widget } from "./objects.js";
import { deniedBy } from "./refusals.js";
import { Workspace } from "./workspace.js";

let space: Workspace;

beforeEach(async () => {
  space = await Workspace.open();
  const { source } = space;
  for (const one of [namespace("shop"), crd("Widget"), cronJob("shop/nightly")]) source.put(one);
  const owner = source.put(widget("shop/a", { size: 1 }, { status: { phase: "Up" } }));
  source.put(secret("shop/db", { password: "one" }, ownedBy(owner)));
});
afterEach(() => space.close());

test("a backup restores into the target, and prunes there", async () => {
  const { target } = space;
  target.put(namespace("shop"));
  target.put(configMap("shop/extra"));
  const { archive } = await space.backup();
  expect((await space.restore(archive, { prune: true, yes: true })).result).toBe("complete");
  const owner = target.read("widgets.example.test/shop/a");
  expect(owner?.status).toEqual({ phase: "Up" });
  expect(target.read("secrets/shop/db")?.metadata.ownerReferences?.[0]?.uid).toBe(owner?.metadata.uid);
  expect(target.read("configmaps/shop/extra")).toBeUndefined();
});

test("a migration holds the source until it is released", async () => {
  const id = "cronjobs.batch/shop/nightly";
  expect((await space.migrate()).heldInSource).toEqual([id]);
  expect(space.source.read(id)).toMatchObject({ spec: { suspend: true } });
  expect(space.target.read(id)).toMatchObject({ spec: { suspend: false } });
  await space.release({ context: "source", force: true });
  expect(space.source.read(id)).toMatchObject({ spec: { suspend: false } });
});

test("a hook can refuse a request", async () => {
  space.target.hooks.push(({ id, isWrite }, forward) =>
    isWrite && id === "secrets/shop/db" ? Promise.reject(deniedBy("policy.example.test")) : forward(),
  );
  const { objects } = await space.restore((await space.backup()).archive);
  expect(objects).toContainEqual(expect.objectContaining({ id: "secrets/shop/db", outcome: "failed" }));
});

test("a killed run sends nothing more, and the next one takes its lock over", async () => {
  const { target } = space;
  const { archive } = await space.backup();
  let writesAtKill = 0;
  target.before(
    ({ id, isWrite }) => isWrite && id === "secrets/shop/db",
    ({ client }) => {
      client.kill();
      writesAtKill = target.log.length;
    },
  );
  await expect(space.restore(archive)).rejects.toMatchObject({ code: "cluster-unreachable" });
  expect(target.log).toHaveLength(writesAtKill);
  expect((await space.restore(archive)).result).toBe("complete");
  expect(space.clock.now).toBeGreaterThan(10_000);
});

test("a run that is alive renews its lock while another waits", async () => {
  const { archive } = await space.backup();
  let second: unknown;
  space.target.before(
    ({ id, isWrite }) => isWrite && id === "secrets/shop/db",
    async () => {
      second = await space.restore(archive, { yes: true }).catch((error) => error);
    },
  );
  await space.restore(archive);
  expect(second).toMatchObject({ code: "locked" });
});

test("a group that is unavailable makes a backup incomplete", async () => {
  space.source.unavailableGroups.add("example.test");
  expect((await space.backup()).result).toBe("incomplete");
});
