import { cpSync } from "node:fs";
import { join } from "node:path";
import { inspect, keygen, list } from "../../dist/index.js";
import { crd, eventually, freshCluster, scratch } from "../support/index.js";
import { runJob } from "./kubelet.js";
import { accountIn, CHART, helm, isAllowed } from "./support.js";

const FLUX = "kustomize.toolkit.fluxcd.io";
const HOME = "sylva-system";
const JOB = "units-kubestow-pre-upgrade";
const identity = join(scratch(), "key.txt");

const UNITS = `{{- range .Values.units }}
---
apiVersion: ${FLUX}/v1
kind: Kustomization
metadata: { name: {{ . }}, finalizers: [finalizers.fluxcd.io] }
spec: { prune: true }
{{- end }}
`;

function parentChart({ withHook }) {
  const dependencies = withHook ? [{ name: "kubestow", version: "*" }] : [];
  const chart = { apiVersion: "v2", name: "units", version: "1.0.0", dependencies };
  const folder = scratch({ "Chart.yaml": JSON.stringify(chart), "templates/units.yaml": UNITS });
  if (withHook) cpSync(CHART, join(folder, "charts/kubestow"), { recursive: true });
  return folder;
}

const managed = (unit, apiVersion, kind, name, namespace) => ({
  apiVersion,
  kind,
  metadata: { name, namespace, labels: { [`${FLUX}/name`]: unit, [`${FLUX}/namespace`]: HOME } },
});
const VAULT = managed("hashicorp-vault", "vault.banzaicloud.com/v1alpha1", "Vault", "vault", "vault");
const BANNER = managed("banner", "v1", "ConfigMap", "banner", HOME);
const kustomization = (name) => `/apis/${FLUX}/v1/namespaces/${HOME}/kustomizations/${name}`;

let cluster;
let recipients;
let precious;

/** What Flux does with a deleted Kustomization: prune its objects if it says so, then let it go. */
async function finalize(name) {
  const { metadata, spec } = await cluster.get(kustomization(name));
  expect(metadata.deletionTimestamp).toBeDefined();
  for (const object of [VAULT, BANNER])
    if (spec.prune && object.metadata.labels[`${FLUX}/name`] === name)
      await cluster.delete(await cluster.pathOf(object));
  await cluster.patch(kustomization(name), { metadata: { finalizers: null } });
}

beforeAll(async () => {
  cluster = await freshCluster();
  recipients = [(await keygen({ file: identity })).recipient];
  const vaults = crd("vault.banzaicloud.com", "Vault");
  vaults.spec.versions[0].name = "v1alpha1";
  const namespaces = [HOME, "vault"].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
  namespaces[0].metadata.labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  const [vault] = await cluster.apply([VAULT, BANNER, vaults, crd(FLUX, "Kustomization"), ...namespaces]);
  const labels = { vault_cr: "vault" };
  const ownerReferences = [{ apiVersion: VAULT.apiVersion, kind: "Vault", name: "vault", uid: vault.metadata.uid }];
  const template = { metadata: { labels }, spec: { containers: [{ name: "vault", image: "vault" }] } };
  const servers = await cluster.apply({
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { name: "vault", namespace: "vault", labels, ownerReferences },
    spec: { replicas: 0, selector: { matchLabels: labels }, template },
  });
  precious = [vault, servers];
  const values = { units: ["hashicorp-vault", "banner", "eso"] };
  const installed = await helm(["install", "units", parentChart({ withHook: false }), "-n", HOME], { cluster, values });
  expect(installed).toMatchObject({ code: 0 });
});

/** Real helm waits for the hook, while its Job runs here. */
async function upgrade(units, folder, { whileWaiting } = {}) {
  const kubestow = {
    set: "sylva",
    recipients,
    store: "/backups",
    volume: { existingClaim: "backups" },
    cronJob: { enabled: false },
    preUpgrade: { enabled: true },
    backoffLimit: 0,
  };
  const args = ["upgrade", "units", parentChart({ withHook: true }), "-n", HOME, "--timeout", "2m"];
  const upgrading = helm(args, { cluster, values: { units, kubestow, global: { domain: "example.test" } } });
  const { user } = await eventually(() => accountIn(cluster, HOME, JOB));
  await eventually(() => isAllowed(cluster, user, `patch kustomizations.${FLUX}`));
  await whileWaiting?.(user);
  const runs = await runJob(cluster, HOME, JOB, { claims: { backups: folder } });
  return { ...(await upgrading), runs: runs.map(({ name, code }) => `${name} ${code}`), user };
}

test("the upgrade that adds the hook and drops Vault's Kustomization keeps Vault", async () => {
  const store = scratch();
  const whileWaiting = async (user) => {
    for (const request of [`delete kustomizations.${FLUX}`, "patch secrets vault", "patch statefulsets.apps vault"])
      expect([request, await isAllowed(cluster, user, request)]).toEqual([request, false]);
  };
  const { code, stderr, runs, user } = await upgrade(["eso"], store, { whileWaiting });
  expect({ code, stderr, runs }).toEqual({ code: 0, stderr: "", runs: ["backup 0", "preserve 0"] });

  await Promise.all(["hashicorp-vault", "banner"].map(finalize));
  // The stand-in does prune what nothing preserved.
  expect(await cluster.read(BANNER)).toBeUndefined();
  for (const object of precious) expect((await cluster.read(object))?.metadata.uid).toBe(object.metadata.uid);
  expect((await cluster.get(kustomization("eso"))).spec.prune).toBe(true);

  const [{ archive }] = (await list({ store })).archives;
  const saved = [];
  const filter = { names: ["hashicorp-vault"] };
  await inspect({ archive, identityFiles: [identity], filter, onObject: (object) => void saved.push(object) });
  expect(saved).toMatchObject([{ kind: "Kustomization", spec: { prune: true } }]);

  expect((await cluster.get(`/apis/batch/v1/namespaces/${HOME}/cronjobs`)).items).toEqual([]);
  await eventually(async () => !(await isAllowed(cluster, user, `patch kustomizations.${FLUX}`)));
});

test("an upgrade that keeps Vault's Kustomization gets its pruning back", async () => {
  await cluster.patch(await cluster.pathOf(VAULT), { metadata: { labels: { [`${FLUX}/name`]: "eso" } } });
  const { code, stderr, runs } = await upgrade(["eso"], scratch());
  expect({ code, stderr, runs }).toEqual({ code: 0, stderr: "", runs: ["backup 0", "preserve 0"] });
  // Created, disarmed, applied again.
  expect(await cluster.get(kustomization("eso"))).toMatchObject({ metadata: { generation: 3 }, spec: { prune: true } });
});

test("a backup that fails stops the upgrade before anything changes", async () => {
  const notAFolder = join(scratch({ file: "" }), "file");
  const { code, stderr, runs } = await upgrade([], notAFolder);
  expect({ code, runs }).toEqual({ code: 1, runs: ["backup 1"] });
  expect(stderr).toMatch(/pre-upgrade hooks failed/);
  expect((await cluster.get(kustomization("eso"))).metadata.deletionTimestamp).toBeUndefined();
});
