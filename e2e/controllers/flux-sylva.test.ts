// The `sylva` set, from a cluster that runs Flux into empty ones. The tests build on each other.
import { keyOf, whenFirst } from "../control/history.js";
import { isHeld, prematureReleases } from "../control/safety.js";
import { collectionsOf, watch } from "../control/watch.js";
import {
  apiProxy,
  crd,
  eventually,
  expectComplete,
  expectExit,
  freshCluster,
  freshPair,
  workspace,
  write,
} from "../support/index.js";
import { installFlux, runFluxPods } from "./flux/install.js";
import { conditionOf, isReady, reconcile, until } from "./flux/objects.js";
import { alteredSet } from "./flux/sets.js";
import { installSylva, SYLVA, standInPods, unit } from "./flux/sylva.js";

const OPERATORS = [SYLVA.secretsOperator, SYLVA.unitsOperator];
const RESOURCES = [SYLVA.externalSecret, SYLVA.unitsRelease, SYLVA.cluster, SYLVA.vault, SYLVA.release];

let source;
let target;
/** The target of the controls. */
let other;
let work;
let scene;
let unprotected;
let dropVaultUnit;

beforeAll(async () => {
  [{ source, target }, other, work] = await Promise.all([freshPair(), freshCluster(), workspace()]);
  await Promise.all([source, target, other].map(runFluxPods));
  await installFlux(source);
  (await standInPods(source))();
  dropVaultUnit = await installSylva(source);
  scene = await Promise.all([...OPERATORS, ...RESOURCES, SYLVA.machine, unit("cluster")].map(source.read));
  const withoutGate = alteredSet("sylva", ({ restore }) => {
    restore.stages = restore.stages.map(({ name, match }) => ({ name, match }));
  });
  unprotected = await work.archive(source, withoutGate);
});

/** Watches a target. `harm` names the resources that came before an operator was Ready, and a Cluster without Machines. */
async function observe(cluster) {
  const { history } = await watch(cluster, await collectionsOf(source, scene));
  return async function harm() {
    const events = await history();
    const ready = OPERATORS.map((one) => whenFirst(events, keyOf(one), ({ status }) => status.availableReplicas > 0));
    const early = RESOURCES.filter((one) => whenFirst(events, keyOf(one)) < Math.max(...ready));
    return { early: early.map(({ kind }) => kind), unwhole: prematureReleases(events, scene, ["Cluster"]) };
  };
}

async function revisionsIn(cluster) {
  await until(cluster, SYLVA.release, isReady);
  await reconcile(cluster, SYLVA.git, SYLVA.chart, SYLVA.release, SYLVA.secretsRelease);
  const { items } = await cluster.get("/api/v1/namespaces/sylva-system/secrets?labelSelector=owner%3Dhelm");
  return items.map(({ metadata: { labels } }) => `${labels.name} ${labels.version}`);
}

test("migrate starts the carried Flux, and waits until that finds the operators Ready", async () => {
  const [harm, startOperators, proxy] = [await observe(target), await standInPods(target), await apiProxy(target)];
  let replicasMeanwhile;
  proxy.hook = async (request) => {
    if (!write(/POST .*sylvaunitsreleases$/)(request)) return;
    await Promise.all([unit("sylva-units-operator"), SYLVA.secretsRelease].map((one) => reconcile(target, one)));
    replicasMeanwhile = (await Promise.all(OPERATORS.map(target.read))).map(({ spec }) => spec.replicas);
  };
  const running = work.migrate(source, proxy, "sylva", "--yes");
  const checksHealth = until(
    target,
    unit("sylva-units-operator"),
    (live) => conditionOf(live, "Healthy")?.status === "Unknown",
  );
  await Promise.race([checksHealth, running.then(expectComplete)]);
  expect(isHeld(await target.read(unit("cluster-machines-ready")))).toBe(true);
  expect(await target.read(unit("cluster"))).toBeUndefined();
  startOperators();
  expectComplete(await running);

  expect(await harm()).toEqual({ early: [], unwhole: [] });
  expect(replicasMeanwhile).toEqual([0, 0]);
  expect(await revisionsIn(target)).toEqual(["external-secrets-operator 1", "sylva-units 1"]);
  await reconcile(target, unit("cluster"), unit("cluster-machines-ready"), unit("vault"));
});

test("control: with plain stages, the Cluster is live without its Machine, and the resources come too early", async () => {
  const [harm, startOperators] = [await observe(other), await standInPods(other)];
  // In Sylva, a unit that `cluster` depends on installs this.
  await other.apply(crd("cluster.x-k8s.io", "Cluster"));
  expectComplete(await work.restore(other, unprotected, "--yes", "--until", "operators"));
  await until(other, SYLVA.cluster, Boolean);
  expectComplete(await work.restore(other, unprotected, "--yes"));
  startOperators();
  for (const one of OPERATORS) await until(other, one, ({ status }) => status.availableReplicas);
  expect(await harm()).toEqual({
    early: RESOURCES.map(({ kind }) => kind),
    unwhole: expect.arrayContaining([expect.stringContaining(keyOf(SYLVA.machine))]),
  });
});

test("an upgrade that removes Vault's unit leaves Vault after preserve; control: without it, Vault goes", async () => {
  const uidsIn = async (cluster) =>
    (await Promise.all([SYLVA.vault, SYLVA.vaultServers].map(cluster.read))).map((one) => one?.metadata.uid);
  const before = await uidsIn(target);
  expect([...before, ...(await uidsIn(other))]).not.toContain(undefined);
  expectExit(await work.run(target, "preserve", "--set", "sylva"), 0);
  // This corrects drift.
  await reconcile(target, SYLVA.release);

  dropVaultUnit();
  for (const cluster of [target, other]) await reconcile(cluster, SYLVA.git);
  for (const cluster of [target, other])
    await eventually(async () => !(await cluster.read(unit("vault"))), { timeout: 120_000 });
  expect(await uidsIn(target)).toEqual(before);
  expect(await uidsIn(other)).toEqual([undefined, undefined]);
  expect(await source.read(unit("vault"))).toBeDefined();
});
