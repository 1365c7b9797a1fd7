import {
  apiProxy,
  dropLocks,
  expectComplete,
  expectFailure,
  freshPair,
  interrupt,
  loadCrds,
  loadScene,
  recordOf,
  withSharedData,
  workspace,
  write,
} from "../support/index.js";
import { keyOf, valuesOf } from "./history.js";
import { clusterId, clusterOf, common, idOf, sharedTemplate } from "./neighbours.js";
import { isHeld, liveOnBothSides } from "./safety.js";
import { collectionsOf, watch } from "./watch.js";

withSharedData.test(
  "one Cluster API cluster moves and is dropped, while its neighbours run on in both clusters",
  async () => {
    const [{ source, target }, work] = await Promise.all([freshPair(), workspace()]);
    const providers = ["core", "bootstrap-kubeadm", "control-plane-kubeadm", "infrastructure-docker"];
    const folders = providers.map((name) => `cluster-api/${name}`);
    await Promise.all([source, target].map((cluster) => loadCrds(cluster, folders)));
    const one = clusterOf("one");
    // Only the cluster that moves owns the template, so the garbage collector would take it from the other.
    const template = sharedTemplate("one");
    const staying = [...common(), ...clusterOf("two")];
    const resident = [...common(), ...clusterOf("three")];
    await Promise.all([loadScene(source, [...staying, ...one, template]), loadScene(target, resident)]);
    await source.restartControllers();
    await source.awaitGarbageCollector(template);

    const collections = await collectionsOf(source, [...staying.slice(1), template]);
    const watchers = [await watch(source, collections), await watch(target, collections)];
    const proxy = await apiProxy(source);
    const ID = ["--id", clusterId("one")];
    const migrate = (...flags) => work.migrate(proxy, target, "cluster-api", ...ID, ...flags);
    const drop = (...flags) => work.run(proxy, "drop", "--whole", "-o", "json", "--undo-store", ".", ...flags);
    const killAt = async (run, at) => {
      await interrupt(run, proxy, at);
      await dropLocks("kube-system", source, target);
    };

    expectFailure(await migrate(), 2, "split-selection", "machines.cluster.x-k8s.io/team/one-a");
    await killAt(migrate("--whole"), write(/PATCH .*\/machines\/one-a$/, /parked/));
    expectComplete(await migrate("--whole"));
    expect(await Promise.all([source, target].map((cluster) => recordOf(cluster, "kube-system")))).toEqual([
      undefined,
      undefined,
    ]);
    expect((await target.read(one[0])).status.phase).toBe("Provisioned");
    expect(await Promise.all([...one, template].map(target.read))).not.toContain(undefined);
    expectComplete(await work.release(source, "--force"));

    expectFailure(await drop("--id", clusterId("two"), "--yes"), 2, "not-parked");
    expectFailure(await drop(...ID), 2, "confirmation-needed");
    await killAt(drop(...ID, "--yes"), write(/DELETE .*\/machines\/one-a$/));
    const dropped = await drop(...ID, "--yes");
    expectComplete(dropped);
    expect((await Promise.all(one.map(source.read))).filter(Boolean).map(idOf)).toEqual([]);
    await source.awaitGarbageCollector(template);
    expect((await source.read(template)).metadata.ownerReferences).toBeUndefined();

    const [, ...undo] = dropped.report.undo.command.split(" ");
    expectComplete(await work.run(source, ...undo.slice(0, 5), "--yes", "-o", "json"));
    const marks = async (object) => {
      const { annotations, finalizers } = (await source.read(object)).metadata;
      return ["kubestow/parked" in annotations, finalizers];
    };
    expect(await Promise.all(one.map(marks))).toEqual(one.map(({ metadata }) => [true, metadata.finalizers]));

    const [here, there] = await Promise.all(watchers.map(({ history }) => history()));
    const versionsOf = (history, object) =>
      valuesOf(history, keyOf(object), ({ metadata }) => metadata.resourceVersion);
    expect(staying.slice(1).filter((object) => versionsOf(here, object).length !== 1)).toEqual([]);
    expect(resident.slice(1).filter((object) => versionsOf(there, object).length !== 1)).toEqual([]);
    expect(here.filter(({ object }) => object.metadata.deletionTimestamp).map(({ object }) => keyOf(object))).toEqual(
      [],
    );
    expect(valuesOf(here, keyOf(one[0]), isHeld)).toEqual([false, true]);
    expect(valuesOf(there, keyOf(one[0]), isHeld)).toEqual([true, false]);
    expect(liveOnBothSides(here, there, ["Cluster"])).toEqual([]);
  },
  480_000,
);
