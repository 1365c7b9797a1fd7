// A small installation with every sort of hold, in a namespace of its own on the shared clusters.
import {
  crd,
  deployment,
  loadScene,
  ownedInScene,
  recordOf,
  scope,
  sharedClusters,
  unique,
  workspace,
} from "../support/index.js";
import { essenceOf, prematureReleases, prematureStarts, readyMaker } from "./safety.js";
import { collectionsOf, keyOf, watch } from "./watch.js";

export const HELD_KINDS = ["Farm", "Unit", "CronJob", "Deployment"];

const { source, target } = sharedClusters();
const group = `${unique("farm")}.example.test`;
let kinds;

function objectsOf({ home, namespace, make, custom }) {
  const secret = (name, owner) =>
    make("v1", "Secret", name, { stringData: { password: `${name}-password` }, ...ownedInScene(owner) });
  const pod = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "none" }] } };
  const ready = { conditions: [{ type: "Ready", status: "True" }], revision: "r1" };
  const farm = custom("Farm", "absent", { spec: { size: 1 }, status: { phase: "Up", observedGeneration: 1 } });
  const host = custom("Host", "one", { spec: { rack: 1 }, status: { state: "provisioned" }, ...ownedInScene(farm) });
  const token = custom("Token", "db", { spec: { secretName: "db" }, status: { synced: "1-hash" } });
  return [
    home,
    deployment(namespace, "operator", { replicas: 2 }),
    custom("Unit", "base", { spec: { path: "base" }, status: ready }),
    farm,
    custom("Farm", "paused", { spec: { size: 1, paused: true }, status: { phase: "Up" } }),
    custom("Farm", "running", { spec: { size: 1, paused: false }, status: { phase: "Up" } }),
    ...[host, secret("one-key", host), token, secret("db", token)],
    make("batch/v1", "CronJob", "report", {
      spec: { schedule: "0 0 29 2 *", jobTemplate: { spec: { template: pod } } },
    }),
  ];
}

function setOf({ namespace, select }, gate) {
  const of = (plural) => ({ resources: [`${plural}.${group}`] });
  const operators = { name: "operators", match: [of("units")], waitFor: "Ready", timeout: "4m", ...gate };
  return {
    ...select(`*.${group}`, "secrets", "deployments.apps", "cronjobs.batch"),
    references: [{ from: of("tokens"), path: "spec.secretName", to: "secrets", output: true }],
    restore: {
      holds: [
        { match: of("farms"), merge: { spec: { paused: true } } },
        { match: of("units"), merge: { spec: { suspend: true } } },
      ],
      controllers: [{ resource: "deployments.apps", namespace, name: "operator", manages: [of("tokens")] }],
      generations: [{ match: of("tokens"), path: "status.synced" }],
      busy: [{ fields: "metadata.annotations.busy?" }],
      stages: gate ? [operators] : [],
    },
  };
}

/** Installs one in the source. With `gate`, the Unit has a stage of its own; its keys go into that stage. */
export async function install({ gate, makesReady = true } = {}) {
  const definitions = ["Unit", "Farm", "Host", "Token"].map((kind) => crd(group, kind));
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
    ...{ work, scene, watchers, key, original, reconcile },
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
