// Migrates a small Rancher-like installation between two real control planes, and shows what arrived.
import { isDeepStrictEqual } from "node:util";
import { cleanUp, fixture, freshPair, isExcluded, loadScene, scratch, spawnKubestow } from "./support/index.js";

const heading = (text) => console.log(`\n== ${text}`);
const nameOf = ({ apiVersion, kind, metadata }) => `${kind} ${metadata.name} (${apiVersion})`;
let failures = 0;

const labels = { app: "rancher" };
const RANCHER = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "rancher", namespace: "cattle-system" },
  spec: {
    replicas: 3,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: { containers: [{ name: "rancher", image: "rancher" }] } },
  },
};

function check(holds, text) {
  console.log(`  ${holds ? "ok    " : "FAILED"} ${text}`);
  if (!holds) failures++;
}

async function cli(cwd, ...args) {
  console.log(`$ kubestow ${args.join(" ")}`);
  const { child, done } = spawnKubestow(args, { cwd });
  child.stderr.pipe(process.stdout, { end: false });
  const result = await done;
  if (result.code !== 0) throw new Error(`kubestow ${args[0]} exited with ${result.code}\n${result.stdout}`);
  return result;
}

async function migrate(source, target) {
  const cwd = scratch();
  heading("Making a key");
  await cli(cwd, "keygen", "key.txt");
  heading("Migrating: hold the old cluster, back up, restore, compare, release the new one");
  const clusters = ["--kubeconfig", source.kubeconfig, "--to-kubeconfig", target.kubeconfig];
  const { stdout } = await cli(cwd, "migrate", "--set", "rancher-full", "-i", "key.txt", ...clusters);
  process.stdout.write(stdout);
}

function showSecret(pairs) {
  heading("The Pod Security Secret, which nothing owns");
  const { before, after } = pairs.find((pair) => pair.before.metadata.name.endsWith("-psact"));
  check(isDeepStrictEqual(after?.data, before.data), `${nameOf(before)} has the same content`);
}

async function showOwners(pairs, target) {
  heading("Owner links, moved to the new UIDs");
  for (const { before, after } of pairs) {
    for (const { apiVersion, kind, name, uid } of before.metadata.ownerReferences ?? []) {
      const owner = await target.read({ apiVersion, kind, metadata: { name, namespace: before.metadata.namespace } });
      const link = after?.metadata.ownerReferences?.find((each) => each.uid === owner?.metadata.uid);
      const uids = `${uid.slice(0, 8)} is now ${link?.uid.slice(0, 8) ?? "missing"}`;
      check(link !== undefined, `${before.kind} ${before.metadata.name} -> ${kind} ${name}: ${uids}`);
    }
  }
}

function showStatus(pairs) {
  heading("Status, which a plain apply would drop");
  const custom = pairs.filter(({ before }) => before.status && before.metadata.namespace);
  for (const { before, after } of custom) {
    check(isDeepStrictEqual(after?.status, before.status), `${nameOf(before)}: ${JSON.stringify(after?.status)}`);
  }
}

async function showHold(source) {
  heading("The old cluster, which must not manage the machines any more");
  const { replicas } = (await source.read(RANCHER)).spec;
  check(replicas === 0, `its Rancher went from ${RANCHER.spec.replicas} replicas to ${replicas}`);
}

function showTotals(pairs) {
  heading("What came, and what stayed behind");
  const wanted = pairs.filter(({ before }) => !isExcluded(before));
  const arrived = wanted.filter(({ after }) => after).length;
  check(arrived === wanted.length, `${arrived} of ${wanted.length} objects arrived`);
  for (const { before, after } of pairs.filter((pair) => isExcluded(pair.before))) {
    check(after === undefined, `${nameOf(before)} stayed behind`);
  }
}

async function demo() {
  heading("Starting two control planes");
  const { source, target } = await freshPair();
  console.log(`Kubernetes ${source.version}: the old cluster at ${source.server}, the new one at ${target.server}`);
  const originals = await loadScene(source, fixture("rancher.yaml"));
  await source.apply(RANCHER);
  console.log(`The old one now holds ${originals.length} objects, among them the RKE2 cluster "harbour"`);
  await migrate(source, target);
  const pairs = await Promise.all(originals.map(async (before) => ({ before, after: await target.read(before) })));
  showSecret(pairs);
  await showOwners(pairs, target);
  showStatus(pairs);
  await showHold(source);
  showTotals(pairs);
  if (failures > 0) throw new Error(`${failures} checks failed`);
  console.log("\nThe migration is complete.");
}

let interrupted = false;
for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
  process.on(signal, () => {
    if (interrupted) return;
    interrupted = true;
    void cleanUp().finally(() => process.exit(code));
  });
}

try {
  await demo();
} catch (error) {
  if (!interrupted) console.error(`\nThe demo failed: ${error.message}${error.hint ? `\nhint: ${error.hint}` : ""}`);
  process.exitCode = 1;
} finally {
  await cleanUp();
}
