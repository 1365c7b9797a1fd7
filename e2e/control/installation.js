// The farms, in a namespace of its own on the shared clusters.
import { crd, loadScene, recordOf, scope, sharedClusters, unique, workspace } from "../support/index.js";
import { KINDS, objectsOf, setOf } from "./farms.js";
import { keyOf } from "./history.js";
import { essenceOf, prematureReleases, prematureStarts, readyMaker } from "./safety.js";
import { collectionsOf, watch } from "./watch.js";

const { source, target } = sharedClusters();
const group = `${unique("farm")}.example.test`;
let kinds;

/** Installs one in the source. With `gate`, the Unit has a stage of its own; its keys go into that stage. */
export async function install({ gate, makesReady = true } = {}) {
  const definitions = KINDS.map((kind) => crd(group, kind));
  kinds ??= Promise.all([source.apply(definitions), target.apply(definitions)]);
  const [work] = await Promise.all([workspace({ ownLockIn: [source, target] }), kinds]);
  const here = scope("farm", group);
  const [, ...scene] = await loadScene(source, objectsOf(here));
  const collections = await collectionsOf(source, scene);
  const reconcile = readyMaker(target, ["Unit"]);
  const watchers = {
    source: await watch(source, collections, readyMaker(source, ["Unit"])),
    target: await watch(target, collections, (object) => makesReady && reconcile(object)),
  };

  const key = (name) => name.replace("/", `/${here.namespace}/`);
  const original = (name) => scene.find((object) => keyOf(object) === key(name));
  return {
    ...{ work, scene, watchers, key, original },
    namespace: here.namespace,
    set: work.set(setOf(here, gate)),
    id: (name) => name.replace("/", `.${group}/${here.namespace}/`),
    read: (cluster, name) => cluster.read(original(name)),
    path: (name) => source.pathOf(original(name)),
    record: (cluster) => recordOf(cluster, work.stateNamespace),
    /** Every object is there with its true values and its managers, and nothing is on record. */
    async expectTrue(cluster) {
      expect((await Promise.all(scene.map(cluster.read))).map(essenceOf)).toEqual(scene.map(essenceOf));
      expect(await recordOf(cluster, work.stateNamespace)).toBeUndefined();
    },
    /** No controller in the target ever saw a live object that was not whole. */
    async expectNothingPremature() {
      const history = await watchers.target.history();
      expect(prematureReleases(history, scene, ["Farm", "Unit"])).toEqual([]);
      expect(prematureStarts(history, scene, key("Deployment/operator"), "Token")).toEqual([]);
    },
    stop: () => Object.values(watchers).map((watcher) => watcher.stop()),
  };
}
