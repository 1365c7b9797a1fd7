// npm run bench -- [shape ...]: the installed CLI against the baselines, on real control planes. See docs/performance.md.
import { existsSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { cleanUp, freshCluster, mustRun, ROOT, scratch } from "../support/index.js";
import { bareCreates, bareLists, kubectlBackup, kubectlCreate } from "./baselines.js";
import { delayed } from "./latency.js";
import { counted, measure, median } from "./measure.js";
import { SHAPES } from "./shapes.js";

const LATENCY_MS = 10;
/** kubectl creates one object at a time, so a sample gives its rate. */
const KUBECTL_SAMPLE = 500;
const CLUSTER = { controllers: false, quotaBytes: 6 * 2 ** 30 };

const cwd = scratch();
const bin = join(cwd, "node_modules/.bin/kubestow");
const kubestow = (cluster, ...args) => measure(bin, args, { cluster, cwd });

function row(shape, what, { seconds, megabytes, requests }, objects, ...ratios) {
  const cells = [
    shape,
    what,
    `${seconds.toFixed(2)} s`,
    objects ? `${Math.round(objects / seconds)}/s` : "",
    megabytes ? `${Math.round(megabytes)} MB` : "",
    requests ? (requests / objects).toFixed(3) : "",
    ratios.filter(Boolean).join(", "),
  ];
  console.log(`| ${cells.join(" | ")} |`);
}

const times = (slow, fast, words) => slow && fast && `${(slow.seconds / fast.seconds).toFixed(2)} × ${words}`;

async function onFreshCluster(work, latency) {
  const cluster = await freshCluster(CLUSTER);
  return work(latency ? await delayed(cluster, LATENCY_MS) : cluster, cluster).finally(cluster.stop);
}

async function install() {
  const { stdout } = await mustRun("npm", ["pack", "--silent", "--ignore-scripts", "--pack-destination", cwd], {
    cwd: ROOT,
  });
  await mustRun(
    "npm",
    ["install", "--prefix", cwd, "--prefer-offline", "--no-audit", join(cwd, stdout.trim().split("\n").at(-1))],
    { cwd },
  );
  return (await kubestow(undefined, "keygen", "key.txt")).stdout.trim();
}

async function benchStart() {
  const bare = await median(11, () => measure("node", ["-e", "0"]));
  row("start", "bare Node", bare);
  let keys = 0;
  const commands = {
    "--help": () => ["--help"],
    keygen: () => ["keygen", `key-${keys++}.txt`],
    "sets list": () => ["sets", "list"],
    "sets explain": () => ["sets", "explain", "rancher-full", "secrets/fleet-default/a-admission-configuration-psact"],
  };
  for (const [name, args] of Object.entries(commands)) {
    const result = await median(11, () => kubestow(undefined, ...args()));
    row("start", name, result, 0, times(result, bare, "bare Node"));
  }
}

async function benchBackup(name, shape, source, recipient) {
  const set = join(
    scratch({
      "set.yaml": JSON.stringify({
        apiVersion: "kubestow/v1",
        kind: "ResourceSet",
        metadata: { name },
        spec: { include: shape.include },
      }),
    }),
    "set.yaml",
  );
  const runs = name === "huge" ? 1 : 5;
  const bare = await median(runs, () => bareLists(source, shape.lists));
  const ours = await median(runs, () =>
    counted(source, () => kubestow(source, "backup", "--set", set, "-r", recipient, "-o", "json")),
  );
  const kubectl = shape.hasKubectl && (await kubectlBackup(source, recipient));
  const { archive, counts } = JSON.parse(ours.stdout);
  row(name, "bare lists", bare);
  if (kubectl) row(name, "kubectl get, gzip, age", kubectl, counts.objects);
  row(name, "backup", ours, counts.objects, times(ours, bare, "bare"), times(kubectl, ours, "as fast as kubectl"));
  return { archive, objects: counts.objects };
}

async function benchRestore(name, shape, { archive, objects }, bare, latency) {
  const where = latency ? ` at ${LATENCY_MS} ms` : "";
  if (bare) row(name, `bare creates${where}`, bare, objects);
  if (shape.hasKubectl) {
    const [namespaces, rest] = shape.layers().map((layer) => [...layer].slice(0, KUBECTL_SAMPLE));
    const sample = await onFreshCluster((target) => kubectlCreate(target, [...namespaces, ...rest]), latency);
    row(name, `kubectl create${where}, a sample`, sample, namespaces.length + rest.length);
  }
  await onFreshCluster(async (target, direct) => {
    const restore = () => counted(direct, () => kubestow(target, "restore", archive, "-i", "key.txt"));
    const first = await restore();
    row(name, `restore${where}`, first, objects, times(first, bare, "bare"));
    const second = latency ? undefined : await restore();
    if (second) row(name, "restore again", second, objects, times(first, second, "as fast as the first"));
  }, latency);
}

async function benchShape(name, shape, recipient) {
  const source = await freshCluster(CLUSTER);
  // Filling an empty cluster with bare creates is that baseline.
  const bare = shape.layers
    ? await counted(source, () => bareCreates(source, shape.layers()))
    : await shape.load(source);
  const saved = await benchBackup(name, shape, source, recipient);
  if (shape.narrow)
    await benchBackup("narrow", { ...shape, hasKubectl: false, include: shape.narrow }, source, recipient);
  await source.stop();
  await benchRestore(name, shape, saved, bare, false);
  if (shape.hasLatency)
    await benchRestore(
      name,
      shape,
      saved,
      await onFreshCluster((target) => bareCreates(target, shape.layers()), true),
      true,
    );
}

const all = ["start", ...Object.keys(SHAPES)];
const chosen = process.argv.length > 2 ? process.argv.slice(2) : all;
try {
  if (!chosen.every((name) => all.includes(name))) throw new Error(`the shapes are ${all.join(", ")}`);
  if (!existsSync("/usr/bin/time"))
    throw new Error("the benchmark reads peak memory from GNU time; install the package `time`");
  const recipient = await install();
  console.log(
    `Node ${process.version}, ${cpus().length} cores (${cpus()[0].model}), ${Math.round(totalmem() / 2 ** 30)} GiB\n`,
  );
  console.log(
    "| Shape | Run | Time | Objects | Peak memory | Requests per object | Ratio |\n| --- | --- | --- | --- | --- | --- | --- |",
  );
  for (const name of chosen) await (name === "start" ? benchStart() : benchShape(name, SHAPES[name], recipient));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
