// The `flux` set, with Flux's real controllers in both clusters. Each test has a namespace of its own.
import { liveOnBothSides } from "../control/safety.js";
import {
  apiProxy,
  codesOf,
  configMap,
  deployment,
  dropLocks,
  eventually,
  expectComplete,
  expectExit,
  freshPair,
  interrupt,
  make,
  namespaceNamed,
  secret,
  unique,
  workspace,
  write,
} from "../support/index.js";
import { installFlux, runFluxPods } from "./flux/install.js";
import { gitSource, isReady, kustomization, reconcile, request, until } from "./flux/objects.js";
import { alteredSet } from "./flux/sets.js";
import { openShop } from "./flux/shop.js";
import { gitRepository } from "./flux/sources.js";

const NOTHING = { source: [], target: [] };
const UPGRADE = ["hook", "new password", "revision"];

let clusters;
let source;
let target;

beforeAll(async () => {
  clusters = await freshPair();
  ({ source, target } = clusters);
  await Promise.all([source, target].map((cluster) => runFluxPods(cluster).then(() => installFlux(cluster))));
});

const migrate = (shop, from, to, set: string | object = "flux") =>
  shop.work.migrate(from, to, set, "-n", shop.namespace, "--yes");
const password = (shop) => secret(shop.namespace, "db-password");

/** Returns once the controllers of a held cluster have passed over its objects. */
async function askInVain(cluster, { objects }) {
  for (const object of [objects.git, objects.apps, objects.release]) {
    const token = await request(cluster, object);
    await until(cluster, object, ({ status }) => status.lastHandledReconcileAt === token);
  }
}

test.concurrent("migrate upgrades and prunes nothing, the target takes over, and so does the source after going back", async () => {
  const shop = await openShop(clusters, { tuned: 2 });
  expectComplete(await migrate(shop, source, target));
  await shop.settle(target);
  expect(await shop.effects()).toEqual(NOTHING);

  shop.commit({ size: "medium" });
  await Promise.all([shop.settle(target), askInVain(source, shop)]);
  expect(await shop.effects()).toEqual({ source: [], target: UPGRADE });
  const newest = (await target.read(password(shop))).data;

  expectComplete(await migrate(shop, target, source));
  await shop.settle(source);
  expect(await shop.effects()).toEqual(NOTHING);
  expect((await source.read(password(shop))).data).toEqual(newest);

  shop.commit({ size: "huge" });
  await Promise.all([shop.settle(source), askInVain(target, shop)]);
  expect(await shop.effects()).toEqual({ source: UPGRADE, target: [] });
});

test.concurrent("control: a held HelmChart with valuesFiles is upgraded, and so is a source that is only resumed", async () => {
  const shop = await openShop(clusters, { tuned: 1 });
  expectComplete(
    await migrate(
      shop,
      source,
      target,
      alteredSet("flux", ({ restore }) => delete restore.holds[0].match.except),
    ),
  );
  await shop.settle(target);
  expect(await shop.effects()).toEqual({ source: [], target: UPGRADE });

  expectExit(await shop.work.release(source, "--force"), 0);
  shop.commit({ size: "medium" });
  await Promise.all([source, target].map(shop.settle));
  expect(await shop.effects()).toEqual({ source: UPGRADE, target: UPGRADE });
});

test.concurrent("backup and restore upgrade and prune nothing", async () => {
  const shop = await openShop(clusters, { tuned: 1 });
  const archive = await shop.work.archive(source, "flux", "-n", shop.namespace);
  expectComplete(await shop.work.restore(target, archive));
  await shop.settle(target);
  expect(await shop.effects()).toEqual(NOTHING);

  shop.commit({ size: "medium" });
  await shop.settle(target);
  expect(await shop.effects()).toEqual({ source: [], target: UPGRADE });
});

test.concurrent("control: Flux's objects alone are installed anew, and pruned", async () => {
  const shop = await openShop(clusters);
  const archive = await shop.work.archive(source, "flux", "-n", shop.namespace);
  expectComplete(await shop.work.restore(target, archive, "--exclude-resource", "{secrets,configmaps}"));
  await shop.settle(target);
  await eventually(
    async () =>
      !(await target.find(
        `/apis/source.toolkit.fluxcd.io/v1/namespaces/${shop.namespace}/helmrepositories/mirror-north`,
      )),
  );
  expect(await shop.effects()).toEqual({ source: [], target: [...UPGRADE, "prune"].sort() });
});

/** Kills a migration at each of these writes to the target. */
async function killAt(shop, set, ...writes) {
  const proxy = await apiProxy(target);
  for (const at of writes) {
    await interrupt(migrate(shop, source, proxy, set), proxy, at);
    await dropLocks(shop.work.stateNamespace, source, target);
  }
}

const RELEASE_CREATED = write(/POST .*helmreleases$/);

test.concurrent("a migration that is killed and run again upgrades and prunes nothing", async () => {
  const shop = await openShop(clusters, { tuned: 3 });
  await killAt(shop, "flux", write(/POST .*helmcharts$/), RELEASE_CREATED);
  await askInVain(target, shop);
  await killAt(shop, "flux", write(/PATCH .*kustomizations\/apps$/, /"suspend":null/));
  expectComplete(await migrate(shop, source, target));
  await shop.settle(target);
  expect(await shop.effects()).toEqual(NOTHING);
  const [before, after] = await Promise.all([shop.watchers.source.history(), shop.watchers.target.history()]);
  expect(liveOnBothSides(before, after, ["Kustomization", "HelmRelease"])).toEqual([]);
});

test.concurrent("control: without holds, a killed migration leaves a release that Flux upgrades", async () => {
  const shop = await openShop(clusters);
  await killAt(
    shop,
    alteredSet("flux", ({ restore }) => delete restore.holds),
    RELEASE_CREATED,
  );
  await reconcile(target, shop.objects.release);
  expect(await shop.effects()).toEqual({ source: [], target: UPGRADE });
});

describe("while Helm waits for an upgrade's hook", () => {
  async function upgrading() {
    const shop = await openShop(clusters);
    const hook = make("v1", "Pod", shop.namespace, "slow");
    shop.commit({ waits: true });
    await reconcile(source, shop.objects.git, shop.objects.apps);
    await until(source, hook, Boolean);
    const finish = async (cluster) => {
      await until(cluster, hook, Boolean);
      await cluster.patch(`${await cluster.pathOf(hook)}/status`, { status: { phase: "Succeeded" } });
    };
    return { shop, finish };
  }

  test.concurrent("migrate waits too, and carries the finished revision over", async () => {
    const { shop, finish } = await upgrading();
    const running = migrate(shop, source, target);
    await eventually(() => /waiting for helmreleases/.test(running.output.stderr), {
      timeout: 240_000,
    });
    await finish(source);
    expectComplete(await running);
    await shop.settle(target);
    expect(await shop.effects()).toEqual({ source: UPGRADE, target: [] });
  });

  test.concurrent("control: after a backup, which does not wait, both clusters upgrade", async () => {
    const { shop, finish } = await upgrading();
    const archive = await shop.work.archive(source, "flux", "-n", shop.namespace);
    expect(codesOf(expectExit(await shop.work.restore(target, archive), 3))).toContain("helm-history");
    await Promise.all([source, target].map(finish));
    await until(
      source,
      shop.objects.release,
      ({ status }) => status.history[0].version === 2 && status.history[0].status === "deployed",
    );
    await shop.settle(target);
    expect(await shop.effects()).toEqual({ source: UPGRADE, target: UPGRADE });
  });
});

test.concurrent("Flux does not undo a hold on what it applied; control: it undoes the same change by hand", async () => {
  const [namespace, git, work] = [
    unique("team"),
    await gitRepository(),
    await workspace({ ownLockIn: [source, target] }),
  ];
  const [held, byHand] = ["held", "by-hand"].map((name) => deployment(namespace, name));
  git.commit({ "held.yaml": held, "by-hand.yaml": byHand });
  const apps = kustomization(namespace, "apps", {});
  await source.apply([
    namespaceNamed(namespace),
    configMap(namespace, "work"),
    gitSource(namespace, "git", { url: git.url }),
    apps,
  ]);
  await until(source, apps, isReady);

  const controllers = [{ resource: "deployments.apps", namespace, name: "held" }];
  const set = {
    include: [{ resources: ["configmaps"], namespaces: [namespace], names: ["work"] }],
    restore: { controllers },
  };
  expectComplete(await work.migrate(source, target, set, "--yes"));
  await source.patch(await source.pathOf(byHand), { spec: { replicas: 0 } });
  await reconcile(source, apps);
  expect((await Promise.all([held, byHand].map(source.read))).map(({ spec }) => spec.replicas)).toEqual([0, 1]);

  expectExit(await work.release(source, "--force"), 0);
  git.commit({ "held.yaml": deployment(namespace, "held", { replicas: 2 }) });
  await reconcile(source, gitSource(namespace, "git", {}), apps);
  expect((await source.read(held)).spec.replicas).toBe(2);
});
