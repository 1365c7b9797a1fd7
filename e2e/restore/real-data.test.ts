import { join } from "node:path";
import {
  admissionWebhook,
  apiProxy,
  eventually,
  expectComplete,
  freshCluster,
  freshPair,
  isExcluded,
  loadCrds,
  loadScene,
  make,
  namespaceNamed,
  ownedBy,
  readObjects,
  SERVICE_CIDRS,
  secret,
  sharedData,
  unpack,
  withSharedData,
  workspace,
  writesOf,
} from "../support/index.js";
import { alterations, dump, marked } from "./kubectl-view.js";

const PSACT = "secrets/fleet-default/edge-1-admission-configuration-psact";
const scene = (name) => readObjects(sharedData("scenes", `${name}.yaml`));
const keyOf = ({ apiVersion, kind, metadata }) =>
  [apiVersion.split("/")[0], kind, metadata.namespace, metadata.name].join();

function idsOf(objects, wanted) {
  const ids = new Map([...objects].map(([id, object]) => [keyOf(object), id]));
  return wanted.map((object) => ids.get(keyOf(object)));
}

withSharedData.describe("other projects' CRDs and scenes", () => {
  let source, target, before, pristine;

  beforeAll(async () => {
    ({ source, target } = await freshPair());
    pristine = await dump(source);
    expect(await loadCrds(source, ".", { verbatim: true })).toHaveLength(115);
    for (const name of ["rancher", "sylva", "capi"]) await loadScene(source, scene(name));
    before = await dump(source);
  });

  test("rancher-full brings every wanted object and no decoy, and the garbage collector keeps them", async () => {
    const work = await workspace();
    const archive = await work.archive(source, "rancher-full");
    expectComplete(await work.restore(target, archive, "--yes"));

    const { texts } = await unpack(join(work.cwd, archive), work.identity);
    expect(JSON.parse(texts[PSACT])).toEqual(before.get(PSACT));

    const objects = scene("rancher");
    // Started anew, it knows the restored kinds at once.
    await target.restartControllers();
    await target.awaitGarbageCollector(objects.find(({ kind }) => kind === "Machine"));
    const after = await dump(target);
    const wanted = idsOf(
      before,
      objects.filter((object) => !isExcluded(object)),
    );
    const decoys = idsOf(before, objects.filter(isExcluded));
    expect(wanted).toContain(PSACT);
    // The set raises these on purpose, so that the agents learn of the new cluster.
    expect(alterations(before, after, wanted)).toEqual({
      "clusters.fleet.cattle.io/fleet-default/edge-1": ["spec.redeployAgentGeneration"],
      "clusters.provisioning.cattle.io/fleet-default/edge-1": ["spec.redeploySystemAgentGeneration"],
    });
    // The target makes a default account of its own, so it is the decoy's mark that must not arrive.
    const isDecoy = (object) => object !== undefined && isExcluded(object);
    expect(decoys.map((id) => isDecoy(before.get(id)) && !isDecoy(after.get(id)))).toEqual(Array(7).fill(true));
    await target.stop();
  });

  test("the cluster set brings all of them into another Service range, as kubectl sees it", async () => {
    const fresh = await freshCluster({ serviceCidr: SERVICE_CIDRS.target });
    const work = await workspace();
    const archive = await work.archive(source, "cluster");
    const run = await work.restore(fresh, archive, "--yes");
    expectComplete(run);

    const after = await dump(fresh);
    const generated = /^(pods|endpoints|endpointslices|ipaddresses)\b|kube-root-ca.crt$/;
    const added = [...before.keys()].filter((id) => !pristine.has(id) && !generated.test(id));
    expect(added.length).toBeGreaterThan(115 + 88);
    expect(alterations(before, after, added)).toEqual({
      // A lease belongs to a running process, and the target has another Service range.
      "leases.coordination.k8s.io/cattle-system/cattle-controllers": "missing",
      "services/vault/vault": ["spec.clusterIP", "spec.clusterIPs[0]"],
    });
    expect(marked(after)).toEqual([]);

    const proxy = await apiProxy(fresh);
    expectComplete(await work.restore(proxy, archive));
    expect(writesOf(proxy)).toEqual([]);
  });

  // It changes the source, so it comes last. The webhook is a stand-in for Rancher's.
  test("rancher-full brings back a Project and a Bundle's values, but not a cluster's kubeconfig", async () => {
    const [work, backing] = [await workspace(), namespaceNamed("local-shop")];
    const project = make("management.cattle.io/v3", "Project", "local", "shop", {
      spec: { clusterName: "local", displayName: "Shop" },
      status: { backingNamespace: "local-shop" },
    });
    const bundle = make("fleet.cattle.io/v1alpha1", "Bundle", "fleet-default", "shop", { spec: { valuesHash: "1" } });
    const values = secret("fleet-default", "shop", { type: "fleet.cattle.io/bundle-values/v1alpha1" });
    const owner = before.get("clusters.provisioning.cattle.io/fleet-default/edge-1");
    const kubeconfig = secret("fleet-default", "edge-1-kubeconfig", ownedBy(owner));
    await source.apply([namespaceNamed("local"), backing, project, bundle, values, kubeconfig]);
    const archive = await work.archive(source, "rancher-full");
    const lost = [project, backing, values, kubeconfig];
    for (const one of lost) await source.delete(await source.pathOf(one));
    await eventually(async () => !(await source.read(backing)));
    const webhook = await admissionWebhook(source, async ({ operation }) =>
      operation === "CREATE" && (await source.read(backing)) ? "the namespace exists" : undefined,
    );
    await webhook.install({ resources: ["projects"] });

    expectComplete(await work.restore(source, archive, "--yes"));
    expect((await Promise.all(lost.map(source.read))).map(Boolean)).toEqual([true, true, true, false]);
  });
});
