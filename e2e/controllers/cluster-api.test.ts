import { jest } from "@jest/globals";
import { ignoreNotFound } from "../support/client.js";
import {
  apiProxy,
  configMap,
  dropLocks,
  expectComplete,
  expectExit,
  freshPair,
  interrupt,
  namespaceNamed,
  warned,
  workspace,
  write,
} from "../support/index.js";
import { startCloud } from "./cluster-api/cloud.js";
import { install, readProviders } from "./cluster-api/install.js";
import { collection, managed, until } from "./cluster-api/managed.js";
import { addOn, clusterClass, clusterOfClass, plainCluster } from "./cluster-api/scene.js";
import { witness } from "./cluster-api/witness.js";

// On a loaded machine, the scenarios that run side by side slow each other down.
jest.setTimeout(900_000);

const SET = "cluster-api";
const AS_BUILT = ["first control plane made by source", "worker made by source"];
let [source, target, cloud] = [];

beforeAll(async () => {
  const [pair, providers, started] = await Promise.all([freshPair(), readProviders(), startCloud()]);
  [source, target, cloud] = [pair.source, pair.target, started];
  await Promise.all(Object.entries(pair).map(([name, cluster]) => install(cluster, providers, cloud, name)));
});

const standard = (namespace) => [...clusterClass({ namespace, name: "standard" }), ...addOn(namespace)];

/** Has the source build the Cluster `plain`, and with `ofClass` also `classy` and an add-on for both. */
async function build(namespace, { ofClass = false } = {}) {
  const seen = await witness([source, target], namespace);
  await source.apply([
    namespaceNamed(namespace),
    ...plainCluster({ namespace, name: "plain" }, source.caFile),
    ...(ofClass
      ? [...standard(namespace), ...clusterOfClass({ namespace, name: "classy" }, "standard", source.caFile)]
      : []),
  ]);
  const [plain, classy] = ["plain", "classy"].map((name) => managed(cloud, namespace, name));
  const all = ofClass ? [plain, classy] : [plain];
  await Promise.all(all.map((each) => each.runs(source, 2)));
  const work = await workspace({ ownLockIn: [source, target] });

  /** Once `manager` has provably reconciled them, the Clusters have the machines and keys that they began with. */
  async function expectUnharmed(manager) {
    await Promise.all(all.map((each) => each.isManagedBy(manager)));
    for (const each of all) expect(await each.ledger()).toEqual(AS_BUILT);
    expect(await seen.machines()).toEqual({ seen: 2 * all.length, deleted: 0 });
    expect(Object.values(await seen.keys())).toEqual(Array(4 * all.length).fill(1));
  }

  /** Kills a migration at a write to the target. */
  async function killMigration(at, options, ...flags) {
    const proxy = await apiProxy(target);
    await interrupt(work.migrate(source, proxy, SET, ...flags), proxy, at, options);
    await dropLocks(work.stateNamespace, source, target);
  }
  return { plain, classy, work, seen, expectUnharmed, killMigration, only: ["--namespace", namespace] };
}

/** Deletes the add-on in the workload cluster, as its users may. Only a ClusterResourceSet would bring it back. */
async function removeAddOn(namespace) {
  await until(async () => {
    const bindings = await source.list(collection("ClusterResourceSetBinding", namespace));
    expect(bindings.map(({ spec }) => spec.bindings[0].resources[0].applied)).toEqual([true, true]);
  });
  const path = await cloud.workload.pathOf(configMap("default", namespace));
  await cloud.workload.delete(path);
  return { isBack: async () => (await cloud.workload.find(path)) !== undefined };
}

const workerOf = async (cluster, manager) =>
  (await cluster.parts(manager, "Machine")).find(({ metadata }) => metadata.ownerReferences[0].kind === "MachineSet");
const sinceBuilt = async (cluster) => (await cluster.ledger()).slice(AS_BUILT.length).sort();

describe("a whole management cluster", () => {
  let [team, network] = [];

  test("moves without harm, though the migration is killed amid its writes and amid its releases", async () => {
    team = await build("team", { ofClass: true });
    network = await removeAddOn("team");
    await Promise.all([team.plain, team.classy].map((each) => each.isManagedBy(source)));
    await team.killMigration(write(/POST .*\/machines$/));
    await team.killMigration(write(/PATCH .*\/clusters\/plain$/, /"paused":null/));
    expectComplete(await team.work.migrate(source, target, SET));
    await team.expectUnharmed(target);
    expect(await network.isBack()).toBe(false);
  });

  test("is then managed by the target, and no longer by the source", async () => {
    const { plain, classy } = team;
    await Promise.all([source, target].map((manager) => classy.setWorkers(manager, 2)));
    const worker = await workerOf(plain, target);
    await target.delete(await target.pathOf(worker));
    await until(async () => !(await target.read(worker)));
    await Promise.all([
      classy.runs(target, 3),
      plain.runs(target, 2),
      classy.isPausedIn(source),
      plain.isPausedIn(source),
    ]);
    expect(await classy.ledger()).toEqual([...AS_BUILT, "worker made by target"]);
    expect(await plain.ledger()).toEqual([AS_BUILT[0], `${AS_BUILT[1]}, destroyed by target`, "worker made by target"]);
    expect(await classy.parts(source, "Machine")).toHaveLength(2);
  });

  test("goes back, once the Machine that the target has replaced is really gone", async () => {
    const { plain, classy, work, seen } = team;
    const before = await Promise.all([plain.ledger(), classy.ledger()]);
    const { name } = (await workerOf(plain, source)).metadata;
    const [machine, ...parts] = ["Machine", "CloudMachine", "KubeadmConfig", "Secret"].map(
      (kind) => `${collection(kind, "team")}/${name}`,
    );
    const strip = (path) => source.patch(path, { metadata: { finalizers: null } }).catch(ignoreNotFound);
    const goBack = () => work.migrate(target, source, SET, "--yes");

    // The paused controller is quicker than a person.
    await strip(machine);
    await until(async () => (await source.get(machine)).metadata.finalizers !== undefined);
    for (const path of [machine, ...parts]) await source.delete(path).catch(ignoreNotFound);
    for (const path of parts) await strip(path);
    const refused = warned(expectExit(await goBack(), 3), "deleted-in-source");
    expect(refused.map(({ id }) => id)).toEqual([`machines.cluster.x-k8s.io/team/${name}`]);

    await strip(machine);
    expectComplete(await goBack());
    await Promise.all([plain, classy].flatMap((each) => [each.isManagedBy(source), each.isPausedIn(target)]));
    expect(await Promise.all([plain.ledger(), classy.ledger()])).toEqual(before);
    expect([Object.values(await seen.keys()), await network.isBack()]).toEqual([Array(8).fill(1), false]);
    await plain.setWorkers(source, 2);
    await plain.runs(source, 3);
    expect(await plain.ledger()).toEqual([...before[0], "worker made by source"]);
  });
});

describe("in a namespace of its own", () => {
  test.concurrent("one Cluster of two moves, and is dropped; controls: by hand, add-ons come back, keys are new, machines go", async () => {
    // The target's own class and ClusterResourceSet keep running.
    await target.apply([namespaceNamed("part"), ...standard("part")]);
    const { plain, classy, work, seen, only } = await build("part", { ofClass: true });
    const network = await removeAddOn("part");
    const whole = ["--id", classy.id, "--whole"];
    expectComplete(await work.migrate(source, target, SET, ...only, ...whole));
    await classy.isPausedIn(source);

    // From afar, kubestow loses every race for a finalizer.
    const far = await apiProxy(source, async ({ method, path }) => {
      if (method === "DELETE" && path.includes("/cloudmachines/"))
        await until(async () => (await source.get(path)).metadata.finalizers !== undefined);
    });
    expectComplete(await work.run(far, "drop", ...whole, "--yes", "-o", "json"));
    expect([await source.find(classy.path), await classy.parts(source, "Machine")]).toEqual([undefined, []]);
    await Promise.all([classy.isManagedBy(target), plain.isManagedBy(source)]);
    for (const each of [classy, plain]) expect(await each.ledger()).toEqual(AS_BUILT);
    expect([Object.values(await seen.keys()), await network.isBack()]).toEqual([Array(8).fill(1), false]);

    await Promise.all([classy.setWorkers(target, 2), plain.setWorkers(source, 2)]);
    await Promise.all([classy.runs(target, 3), plain.runs(source, 3)]);
    expect([await sinceBuilt(classy), await sinceBuilt(plain)]).toEqual([
      ["worker made by target"],
      ["worker made by source"],
    ]);

    // Controls, on the neighbour: its binding goes first; it is moved by applying its definition; it is deleted.
    await source.delete(`${collection("ClusterResourceSetBinding", "part")}/plain`);
    await source.patch(plain.path, { metadata: { labels: { touched: "yes" } } });
    await until(network.isBack);

    await target.apply(plainCluster(plain, source.caFile));
    await until(async () => expect(await sinceBuilt(plain)).toContain("first control plane made by target"));
    expect(await seen.keys()).toMatchObject({ "plain-ca": 2, "plain-kubeconfig": 2, "classy-ca": 1 });

    await source.delete(plain.path);
    await until(async () => expect(await plain.ledger()).toContain("worker made by source, destroyed by source"));
  });

  test.concurrent("a backup is restored without harm; control: a source that is simply resumed makes a machine again", async () => {
    const { plain, work, only, expectUnharmed } = await build("restored");
    const archive = await work.archive(source, SET, ...only);
    // The operator stops the source, as a restore asks.
    await source.patch(plain.path, { spec: { paused: true } });
    await plain.isPausedIn(source);
    expectComplete(await work.restore(target, archive, "--yes"));
    await expectUnharmed(target);
    await Promise.all([source, target].map((manager) => plain.setWorkers(manager, 2)));
    await Promise.all([plain.runs(target, 3), plain.isPausedIn(source)]);
    expect(await sinceBuilt(plain)).toEqual(["worker made by target"]);

    await source.patch(plain.path, { spec: { paused: null } });
    await until(async () =>
      expect(await sinceBuilt(plain)).toEqual(["worker made by source", "worker made by target"]),
    );
  });

  test.concurrent("control: a killed migration whose holds are forced open makes machines", async () => {
    const { plain, work, only, killMigration } = await build("forced");
    await killMigration(write(/POST .*\/machines$/), { before: true }, ...only);
    expectExit(await work.release(target, "--force"), 0);
    await until(async () => expect(await sinceBuilt(plain)).toContain("control plane made by target"));
  });

  /** Leaves one worker booting, and another being destroyed. Returns the names of their Machines. */
  async function beginWork(cluster) {
    const old = await workerOf(cluster, source);
    await cluster.stall(true);
    await cluster.setWorkers(source, 2);
    const booting = await until(async () => (await cluster.machines())[2] ?? false);
    await source.delete(await source.pathOf(old));
    await until(async () =>
      (await cluster.parts(source, "CloudMachine")).some(({ metadata }) => metadata.deletionTimestamp),
    );
    return [old.metadata.name, booting.name];
  }

  test.concurrent("Machines that are being made or deleted keep a migration from starting", async () => {
    const { plain, work, only } = await build("busy");
    const names = await beginWork(plain);
    const refused = await work.migrate(source, target, SET, ...only);
    expect(refused.report.error).toMatchObject({ code: "source-busy" });
    for (const name of names) expect(refused.report.error.message).toContain(`machines.cluster.x-k8s.io/busy/${name}`);

    await plain.stall(false);
    await plain.runs(source, 3);
    expectComplete(await work.migrate(source, target, SET, ...only));
    await plain.isManagedBy(target);
    expect(await plain.ledger()).toEqual([
      AS_BUILT[0],
      `${AS_BUILT[1]}, destroyed by source`,
      AS_BUILT[1],
      AS_BUILT[1],
    ]);
  });

  test.concurrent("control: with that check waived, both machines are left running and forgotten", async () => {
    const { plain, work, only } = await build("waived");
    await beginWork(plain);
    expectComplete(await work.migrate(source, target, SET, ...only, "--waive", plain.id));
    await plain.isPausedIn(source);
    await plain.stall(false);
    await plain.runs(target, 3);
    expect(await plain.ledger()).toEqual([...AS_BUILT, AS_BUILT[1], "worker made by target", "worker made by target"]);
  });
});
