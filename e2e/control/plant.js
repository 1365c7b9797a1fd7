// A small installation with every sort of hold, in namespaces of its own on the shared clusters.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { crd, kubestow, loadScene, scratch, sharedClusters, unique } from "../support/index.js";
import { recordOf } from "./interrupt.js";
import { essenceOf, prematureReleases, prematureStarts, readyMaker } from "./safety.js";
import { collectionsOf, keyOf, watch } from "./watch.js";

export const HELD_KINDS = ["Farm", "Unit", "CronJob", "Deployment"];

export function deployment(namespace, name, replicas, labels = {}) {
  const template = { metadata: { labels: { app: name } }, spec: { containers: [{ name: "main", image: "none" }] } };
  const spec = { replicas, selector: { matchLabels: { app: name } }, template };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { name, namespace, labels }, spec };
}

function objectsOf(group, namespace) {
  const apiVersion = `${group}/v1`;
  const metadata = (name, owner) => ({
    name,
    namespace,
    ...(owner && { annotations: { "scene.example.test/owner": `${apiVersion},${owner}` } }),
  });
  const custom = (kind, name, spec, status, owner) => ({
    apiVersion,
    kind,
    metadata: metadata(name, owner),
    spec,
    status,
  });
  const secret = (name, owner) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: metadata(name, owner),
    stringData: { password: `${name}-password` },
  });
  const pod = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "none" }] } };
  const yearly = { schedule: "0 0 29 2 *", jobTemplate: { spec: { template: pod } } };
  return [
    deployment(namespace, "operator", 2),
    custom("Unit", "base", { path: "base" }, { conditions: [{ type: "Ready", status: "True" }], revision: "r1" }),
    custom("Farm", "absent", { size: 1 }, { phase: "Up", observedGeneration: 1 }),
    custom("Farm", "paused", { size: 1, paused: true }, { phase: "Up" }),
    custom("Farm", "running", { size: 1, paused: false }, { phase: "Up" }),
    custom("Host", "one", { rack: 1 }, { state: "provisioned" }, "Farm,absent"),
    secret("one-key", "Host,one"),
    custom("Token", "db", { secretName: "db" }, { synced: "1-hash" }),
    secret("db", "Token,db"),
    { apiVersion: "batch/v1", kind: "CronJob", metadata: metadata("report"), spec: yearly },
  ];
}

function setOf(group, namespace, gate) {
  const of = (plural) => ({ resources: [`${plural}.${group}`] });
  const operators = { name: "operators", match: [of("units")], waitFor: "Ready", timeout: "4m", ...gate };
  const spec = {
    version: 1,
    description: "A plant",
    include: [{ resources: [`*.${group}`, "secrets", "deployments.apps", "cronjobs.batch"], namespaces: [namespace] }],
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
  return { apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name: "plant" }, spec };
}

/** Installs the kinds in both clusters, and returns the function that makes a plant in the source. */
export async function nursery() {
  const { source, target } = sharedClusters();
  const group = `${unique("plant")}.example.test`;
  const keys = scratch();
  const crds = ["Unit", "Farm", "Host", "Token"].map((kind) => crd(group, kind));
  const [{ stdout }] = await Promise.all([
    kubestow(["keygen", "key.txt"], { cwd: keys }),
    source.apply(crds),
    target.apply(crds),
  ]);
  const key = { identity: join(keys, "key.txt"), recipient: stdout.trim() };
  return (options) => plant({ source, target, group, ...key }, options);
}

/** With `gate`, the Unit has a stage of its own; its keys go into that stage. */
async function plant({ source, target, group, identity, recipient }, { gate, makesReady = true } = {}) {
  const [namespace, state] = await Promise.all([source.namespace("plant"), source.namespace("state")]);
  await target.create("/api/v1/namespaces", { metadata: { name: state } });
  const scene = await loadScene(source, objectsOf(group, namespace));
  const cwd = scratch();
  writeFileSync(join(cwd, "set.json"), JSON.stringify(setOf(group, namespace, gate)));
  const collections = await collectionsOf(source, scene);
  const reconcile = readyMaker(target, ["Unit"]);
  const controls = { makesReady };
  const watchers = {
    source: await watch(source, collections, readyMaker(source, ["Unit"])),
    target: await watch(target, collections, (object) => controls.makesReady && reconcile(object)),
  };

  const common = ["--state-namespace", state, "-o", "json"];
  const key = (name) => name.replace("/", `/${namespace}/`);
  const original = (name) => scene.find((object) => keyOf(object) === key(name));
  const run = (args, cluster) => kubestow([...args, ...common], { cluster, cwd });
  const migrateArgs = (from = source, to = target) => [
    ...["migrate", "--set", "set.json", "-i", identity, ...common],
    ...["--kubeconfig", from.kubeconfig, "--to-kubeconfig", to.kubeconfig],
  ];
  return {
    ...{ namespace, state, group, scene, cwd, watchers, controls, key, original, reconcile, run, migrateArgs },
    id: (name) => name.replace("/", `.${group}/${namespace}/`),
    read: (cluster, name) => cluster.read(original(name)),
    path: (name) => source.pathOf(original(name)),
    record: (cluster) => recordOf(cluster, state),
    migrate: (args = [], from, to) => kubestow([...migrateArgs(from, to), ...args], { cwd }),
    restoreArgs: (archive, cluster) => [
      "restore",
      archive,
      "-i",
      identity,
      "--kubeconfig",
      cluster.kubeconfig,
      ...common,
    ],
    restore: (archive, args = [], cluster = target) => run(["restore", archive, "-i", identity, ...args], cluster),
    async backup(cluster = source) {
      const result = await run(["backup", "--set", "set.json", "-r", recipient], cluster);
      expectExit(result, 0);
      return result.report.archive;
    },
    /** Every object is there with its true values and its managers, and nothing is on record. */
    async expectTrue(cluster) {
      expect((await Promise.all(scene.map(cluster.read))).map(essenceOf)).toEqual(scene.map(essenceOf));
      expect(await recordOf(cluster, state)).toBeUndefined();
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

/** Shows the run's output if the exit code is another. */
export function expectExit({ code, stdout, stderr }, expected) {
  if (code !== expected) throw new Error(`expected exit ${expected}, got ${code}\n${stderr}${stdout.slice(0, 6000)}`);
}

export const codesOf = ({ report }) => report.warnings.map(({ code }) => code);
export const outcomeOf = ({ report }, id) => report.objects.find((object) => object.id === id);

/** The resourceVersions of objects, apart from those whose status Kubernetes keeps writing. */
export async function revisions(cluster, objects) {
  const live = await Promise.all(objects.map(cluster.read));
  return live.map(({ kind, metadata }) =>
    /Deployment|StatefulSet/.test(kind) ? metadata.generation : metadata.resourceVersion,
  );
}
