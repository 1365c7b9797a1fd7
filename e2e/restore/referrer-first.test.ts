import {
  admissionWebhook,
  crd,
  expectComplete,
  expectExit,
  make,
  namespaceNamed,
  scope,
  sharedClusters,
  unique,
  workspace,
} from "../support/index.js";

const { source, target } = sharedClusters();

// The webhook is a stand-in for Rancher's, which refuses a new Project whose backing namespace exists.
test.each([
  ["is refused, since the Namespace came first", false],
  ["with referrerFirst is written before the Namespace that it names", true],
])("a Project %s", async (_, referrerFirst) => {
  const [shop, backing, work] = [scope("projects"), unique("backing"), await workspace()];
  const project = shop.custom("Project", "a", { spec: { backing } });
  const content = make("v1", "ConfigMap", backing, "owner");
  for (const cluster of [source, target]) await cluster.apply([shop.home, crd(shop.group, "Project")]);
  await source.apply([namespaceNamed(backing), project, content]);
  const webhook = await admissionWebhook(target, async ({ operation, dryRun }) =>
    operation === "CREATE" && !dryRun && (await target.read(namespaceNamed(backing))) ? "it exists" : undefined,
  );
  const configuration = await webhook.install({ namespace: shop.namespace, resources: ["projects"] });

  const from = { resources: [`projects.${shop.group}`] };
  const archive = await work.archive(source, {
    include: [from, { resources: ["configmaps"], namespaces: [backing], names: ["owner"] }],
    references: [{ from, path: "spec.backing", to: "namespaces", referrerFirst }],
  });
  const run = await work.restore(target, archive, "--yes");
  await target.delete(await target.pathOf(configuration));
  referrerFirst ? expectComplete(run) : expectExit(run, 3);
  expect([Boolean(await target.read(project)), Boolean(await target.read(content))]).toEqual([referrerFirst, true]);
});
