// Other scenarios trust these helpers to set the stage; a silent failure here would let them pass on an empty one.
import { sharedClusters } from "./support/index.js";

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
