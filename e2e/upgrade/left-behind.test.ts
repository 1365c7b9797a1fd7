// What the last commit with one-part undos and format 1 left in stores and clusters must still work.
import { CRON_JOBS, cronJob, password, runUndo, scene } from "../races/support.js";
import {
  apiProxy,
  configMap,
  crd,
  dropLocks,
  expectComplete,
  expectFailure,
  freshPair,
  interrupt,
  loadScene,
  make,
  namespaceNamed,
  ownedInScene,
  ROOT,
  recordOf,
  scratch,
  secret,
  sharedClusters,
  start,
  workspace,
  write,
} from "../support/index.js";
import { tarball, veleroMembers } from "../support/other-tools.js";
import { buildCommit } from "./build.js";
import { git } from "./scenarios.js";

const COMMIT = "a241ff2";
const { source, target } = sharedClusters();
const hasHistory = git(ROOT, "cat-file", "-t", COMMIT) === "commit";

(hasHistory ? describe : describe.skip)(`what ${COMMIT} left (needs the git history)`, () => {
  let program;
  beforeAll(async () => {
    program = await buildCommit(COMMIT);
  }, 600_000);

  /** Two CronJobs and a Secret in the source, and the earlier commit's commands. */
  async function application() {
    const app = await scene(source, target);
    const { work, namespace } = app;
    const objects = [cronJob(namespace, "on"), cronJob(namespace, "off", { suspend: true })];
    await source.apply([...objects, password(namespace, "db", "source")]);
    const set = work.set(app.select([CRON_JOBS, "secrets"]));
    function earlier(cluster, ...args) {
      const line = [program, ...args, "--state-namespace", work.stateNamespace, "-o", "json"];
      const { done, ...rest } = start(process.execPath, line, { cluster, cwd: work.cwd });
      return Object.assign(done, rest);
    }
    return {
      ...app,
      set,
      earlier: {
        archive: async () =>
          expectComplete(await earlier(source, "backup", "--set", set, "-r", work.recipient)).report.archive,
        restore: (cluster, archive, ...flags) => earlier(cluster, "restore", archive, "-i", "key.txt", ...flags),
        migrate: () => earlier(source, "migrate", "--set", set, "-i", "key.txt", "--to-kubeconfig", target.kubeconfig),
      },
      async expectReleased(cluster) {
        expect(await app.suspended(cluster)).toEqual({ on: false, off: true });
        expect(await recordOf(cluster, work.stateNamespace)).toBeUndefined();
      },
    };
  }

  test.concurrent("an undo is applied, by the command that was printed, and only in its own cluster", async () => {
    const { work, namespace, earlier, passwords, suspended } = await application();
    await target.apply([password(namespace, "db", "target"), password(namespace, "own", "target")]);
    const run = expectComplete(await earlier.restore(target, await earlier.archive(), "--yes"));
    expect(await passwords(target)).toEqual({ db: "source", own: "target" });

    expectFailure(await work.restore(source, run.report.undo.archive, "--yes"), 2, "wrong-cluster");
    expectComplete(await runUndo(work, target, run, "--yes"));
    expect([await passwords(target), await suspended(target)]).toEqual([{ db: "target", own: "target" }, {}]);
  });

  test.concurrent("its archive, like Velero's, leaves the target's own objects alone", async () => {
    const [pair, work] = await Promise.all([freshPair(), workspace()]);
    const objects = (value) => ["aws-auth", "ours"].map((name) => configMap("kube-system", name, { data: { value } }));
    await pair.source.apply(objects("source"));
    const line = [program, "backup", "--set", "cluster", "-r", work.recipient, "-o", "json"];
    const backup = await start(process.execPath, line, { cluster: pair.source, cwd: work.cwd }).done;
    const velero = `${scratch({ "b.tar.gz": await tarball(veleroMembers(objects("source"))) })}/b.tar.gz`;
    for (const archive of [expectComplete(backup).report.archive, velero]) {
      await pair.target.apply(objects("target"));
      expectComplete(await work.restore(pair.target, archive, "--yes"));
      const live = await Promise.all(objects("").map(pair.target.read));
      expect(live.map(({ data }) => data.value)).toEqual(["target", "source"]);
    }
  });

  test.concurrent("its archives of Rancher get the newest rules, as far as they are safe, and age out", async () => {
    const [pair, work] = await Promise.all([freshPair(), workspace()]);
    const home = "fleet-default";
    const edge = make("provisioning.cattle.io/v1", "Cluster", home, "edge", {
      status: { clientSecretName: "edge-kubeconfig" },
    });
    const kubeconfig = secret(home, "edge-kubeconfig", { stringData: { value: "old" }, ...ownedInScene(edge) });
    const values = secret(home, "shop", { type: "fleet.cattle.io/bundle-values/v1alpha1" });
    await pair.source.apply([crd("provisioning.cattle.io", "Cluster"), crd("fleet.cattle.io", "Bundle")]);
    const bundle = make("fleet.cattle.io/v1", "Bundle", home, "shop", { spec: { valuesHash: "1" } });
    await loadScene(pair.source, [namespaceNamed(home), edge, kubeconfig, bundle, values]);
    const backUp = (set) => ["backup", "--set", set, "-r", work.recipient, "-o", "json"];
    const earlier = async (set) =>
      expectComplete(
        await start(process.execPath, [program, ...backUp(set)], { cluster: pair.source, cwd: work.cwd }).done,
      ).report.archive;
    const [ofOwnSet, archive] = [await earlier(work.set({ extends: ["rancher-full"] })), await earlier("rancher-full")];

    const corrections = [{ from: "rancher-full@1", to: "rancher-full@2" }];
    for (const one of [archive, ofOwnSet]) {
      const { code, report } = await work.restore(pair.target, one, "--dry-run");
      expect([code, report.plan.corrections]).toEqual([3, corrections]);
      expect(report.warnings.map(({ code }) => code)).toContain("skip-unsafe");
    }
    await pair.target.apply([namespaceNamed(home), values]);
    const { objects } = expectComplete(await work.restore(pair.target, archive, "--yes")).report;
    expect(objects).toContainEqual(
      expect.objectContaining({ id: `secrets/${home}/edge-kubeconfig`, outcome: "skipped" }),
    );

    const newer = expectComplete(await work.run(pair.source, ...backUp("rancher-full"), "--keep-last", "2")).report;
    expect(newer.retention.map((one) => one.archive)).toEqual([newer.archive, archive]);
    const latest = await work.run(
      undefined,
      "verify",
      "latest",
      "--set",
      "rancher-full",
      "-i",
      "key.txt",
      "-o",
      "json",
    );
    expect(expectComplete(latest).report.archive).toBe(newer.archive);
  });

  test.concurrent("the holds of --keep-held are seen through by a backup, and released", async () => {
    const { work, namespace, set, earlier, suspended, expectReleased } = await application();
    expectComplete(await earlier.restore(target, await earlier.archive(), "--keep-held"));
    expect(await suspended(target)).toEqual({ on: true, off: true });

    await source.delete(await source.pathOf(cronJob(namespace, "on")));
    expectComplete(await work.restore(source, await work.archive(target, set), "--existing", "skip"));
    await expectReleased(source);

    expect(expectComplete(await work.release(target)).report.counts.released).toBe(2);
    await expectReleased(target);
  });

  test.concurrent("a restore that was killed is finished", async () => {
    const { work, earlier, passwords, suspended, expectReleased } = await application();
    const [archive, proxy] = await Promise.all([earlier.archive(), apiProxy(target)]);
    await interrupt(earlier.restore(proxy, archive), proxy, write(/POST .*cronjobs$/, /"name":"on"/));
    expect(await suspended(target)).toMatchObject({ on: true });

    await dropLocks(work.stateNamespace, target);
    expectComplete(await work.restore(target, archive));
    await expectReleased(target);
    expect(await passwords(target)).toEqual({ db: "source" });
  });

  test.concurrent("a migrated source stays guarded, and is migrated back to", async () => {
    const { work, set, earlier, suspended, expectReleased } = await application();
    const { archive } = expectComplete(await earlier.migrate()).report;
    expectFailure(await work.restore(source, archive, "--yes"), 1, "migrated-source");
    expect(await suspended(source)).toEqual({ on: true, off: true });

    expectComplete(await work.migrate(target, source, set));
    await expectReleased(source);
    expect(await suspended(target)).toEqual({ on: true, off: true });
  });

  test.concurrent("that commit refuses a newer archive or undo by its format, and writes nothing", async () => {
    const { work, namespace, set, earlier, passwords } = await application();
    await target.apply(password(namespace, "db", "target"));
    const archive = await work.archive(source, set);
    const { undo } = expectComplete(await work.restore(target, archive, "--yes")).report;
    for (const one of [archive, undo.archive])
      expectFailure(await earlier.restore(target, one, "--yes"), 1, "newer-format");
    expect(await passwords(target)).toEqual({ db: "source" });
  });
});
