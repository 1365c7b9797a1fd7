// Other scenarios trust these helpers to set the stage; a silent failure here would let them pass on an empty one.
import {
  freshCluster,
  loadCrds,
  loadScene,
  readObjects,
  sharedClusters,
  sharedData,
  withSharedData,
} from "./support/index.js";

const { source, target } = sharedClusters();

test("the shared clusters are two, with different Service ranges", async () => {
  const args = ["get", "service", "kubernetes", "-o", "jsonpath={.spec.clusterIP}"];
  expect([await source.kubectl(...args), await target.kubectl(...args)]).toEqual(["10.96.0.1", "10.112.0.1"]);
});

test("a service account can do only what its rules allow", async () => {
  const namespace = await source.namespace();
  const account = await source.serviceAccount([{ apiGroups: [""], resources: ["secrets"], verbs: ["list"] }], {
    namespace,
  });
  expect(await account.list(`/api/v1/namespaces/${namespace}/secrets`)).toEqual([]);
  await expect(account.kubectl("get", "secrets", "-n", "default")).rejects.toThrow("Forbidden");
});

withSharedData.test("every scene loads on the real CRDs, with its status and owners", async () => {
  // Controllers would rewrite the status of workloads.
  const cluster = await freshCluster({ controllers: false });
  expect(await loadCrds(cluster, ".")).toHaveLength(115);
  for (const [name, links] of Object.entries({ rancher: 13, sylva: 3, capi: 26 })) {
    const scene = readObjects(sharedData("scenes", `${name}.yaml`));
    const live = await loadScene(cluster, scene);
    expect(live).toMatchObject(scene.map(({ status }) => (status ? { status } : {})));
    expect(live.flatMap(({ metadata }) => metadata.ownerReferences ?? [])).toHaveLength(links);
  }
});
