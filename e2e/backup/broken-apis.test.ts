import { join } from "node:path";
import {
  apiProxy,
  configMap,
  crd,
  eventually,
  freshCluster,
  kubestow,
  make,
  scratch,
  UNREACHABLE,
  unpackedBackup,
  warningsOf,
  workspace,
} from "../support/index.js";
import { rancherMember, tarball } from "../support/other-tools.js";

const work = await workspace();
// A dead API or converter would disturb every other test on a shared cluster.
let cluster;
beforeAll(async () => {
  cluster = await freshCluster({ controllers: false });
  await cluster.apply(configMap("default", "a"));
});

/** Its Service does not exist, so the API server dials nothing. */
function deadApi(group) {
  const spec = { group, version: "v1", groupPriorityMinimum: 100, versionPriority: 1, insecureSkipTLSVerify: true };
  const service = { namespace: "default", name: "absent", port: 443 };
  return make("apiregistration.k8s.io/v1", "APIService", undefined, `v1.${group}`, { spec: { ...spec, service } });
}

async function registerDeadApi(group) {
  await cluster.apply(deadApi(group));
  const accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
  await eventually(async () => {
    const { body } = await cluster.request("GET", "/apis", undefined, { accept });
    return body.items.some(
      ({ metadata, versions }) => metadata.name === group && versions.some(({ freshness }) => freshness === "Stale"),
    );
  });
}

function defineWidgets() {
  const [v1] = crd("convert.test", "Widget").spec.versions;
  const webhook = { clientConfig: { url: `https://${UNREACHABLE}` }, conversionReviewVersions: ["v1"] };
  const versions = [v1, { ...v1, name: "v2", storage: false }];
  return cluster.apply(crd("convert.test", "Widget", { versions, conversion: { strategy: "Webhook", webhook } }));
}

const archiveOf = async (objects) =>
  join(scratch({ "a.tar.gz": await tarball(objects.map((object) => rancherMember(object))) }), "a.tar.gz");

test("a kind is read at its storage version while its converter is down, and an Event once", async () => {
  await defineWidgets();
  await cluster.apply(make("v1", "Event", "default", "once", { involvedObject: { namespace: "default" } }));
  await cluster.create(
    "/apis/convert.test/v1/namespaces/default/widgets",
    make("convert.test/v1", "Widget", "default", "a", { spec: {} }),
  );
  expect((await cluster.get("/apis/convert.test")).preferredVersion.version).toBe("v2");
  expect((await cluster.request("GET", "/apis/convert.test/v2/namespaces/default/widgets/a")).status).toBe(500);

  const run = await unpackedBackup(cluster, {
    include: [{ resources: ["widgets"] }, { resources: ["events"], names: ["once"] }],
  });
  expect([run.code, warningsOf(run)]).toEqual([0, []]);
  expect(run.ids).toEqual([
    "customresourcedefinitions.apiextensions.k8s.io/widgets.convert.test",
    "events/default/once",
    "namespaces/default",
    "widgets.convert.test/default/a",
  ]);
  expect(JSON.parse(run.texts["widgets.convert.test/default/a"]).apiVersion).toBe("convert.test/v1");
});

test("a restore says so where a dead converter makes it enter managers at another version", async () => {
  const widget = make("convert.test/v1", "Widget", "default", "managed", { spec: { size: 1 } });
  const entry = {
    manager: "flux",
    operation: "Apply",
    fieldsType: "FieldsV1",
    fieldsV1: { "f:spec": { "f:size": {} } },
  };
  widget.metadata.managedFields = [{ ...entry, apiVersion: "convert.test/v2" }];
  await defineWidgets();

  const { code, report } = await work.restore(cluster, await archiveOf([widget]), "--yes");
  expect([code, report.objects]).toMatchObject([0, [{ changes: [{ path: "metadata.managedFields" }] }]]);
  const stored = await cluster.get("/apis/convert.test/v1/namespaces/default/widgets/managed");
  expect(stored.metadata.managedFields).toMatchObject([{ ...entry, apiVersion: "convert.test/v1" }]);
});

test("an aggregated API that is down matters only to a set that selects from it", async () => {
  await Promise.all(["metrics.k8s.io", "visibility.kueue.x-k8s.io", "down.test"].map(registerDeadApi));
  const [all, excluding, other] = await Promise.all([
    unpackedBackup(cluster, "cluster"),
    unpackedBackup(cluster, {
      include: [{ resources: ["*"], namespaces: ["default"], names: ["a*"] }],
      exclude: [{ resources: ["*.down.test"] }],
    }),
    unpackedBackup(cluster, { include: [{ resources: ["configmaps"] }] }),
  ]);
  const gaps = all.report.warnings.filter(({ code }) => code !== "reference-dangling");
  expect([all.code, gaps]).toEqual([3, [{ code: "api-unavailable", message: expect.stringContaining("down.test") }]]);
  expect(all.ids).toEqual(
    expect.arrayContaining(["configmaps/default/a", "apiservices.apiregistration.k8s.io/v1.metrics.k8s.io"]),
  );

  expect([excluding.code, excluding.ids]).toEqual([0, expect.arrayContaining(["configmaps/default/a"])]);
  expect([other.code, warningsOf(other)]).toEqual([0, []]);
});

test.each([
  [["get", "list"], 0],
  [["get", "list", "create"], 3],
])("an API that is down and last showed a kind with the verbs %j gives exit %i", async (verbs, code) => {
  await registerDeadApi("seen.test");
  // No aggregated API can answer here, so the proxy adds the kinds that the API server would remember.
  const proxy = await apiProxy(cluster, async ({ path }, forward) => {
    if (path !== "/apis") return undefined;
    const answer = await forward();
    const body = JSON.parse(answer.body);
    const [version] = body.items.find(({ metadata }) => metadata.name === "seen.test").versions;
    version.resources = [{ resource: "things", responseKind: { kind: "Thing" }, scope: "Namespaced", verbs }];
    return { ...answer, body };
  });
  expect((await unpackedBackup(proxy, { include: [{ resources: ["configmaps", "*.seen.test"] }] })).code).toBe(code);
});

test("an API that is down and keeps its objects in CRDs is missed only by a set that lacks those", async () => {
  await cluster.apply(crd("crd.projectcalico.org", "IPPool"));
  await registerDeadApi("projectcalico.org");
  const backup = (...resources) => work.backup(cluster, { include: [{ resources }, { resources: ["namespaces"] }] });
  expect((await backup("*.projectcalico.org")).code).toBe(0);
  expect((await backup("ippools.projectcalico.org")).code).toBe(3);
});

test("the kinds that Rancher's API last showed are not read by a set that takes what it stores", async () => {
  await registerDeadApi("ext.cattle.io");
  const proxy = await apiProxy(cluster, async ({ path }, forward) => {
    if (path !== "/apis") return undefined;
    const answer = await forward();
    const body = JSON.parse(answer.body);
    const [version] = body.items.find(({ metadata }) => metadata.name === "ext.cattle.io").versions;
    const verbs = ["get", "list", "create"];
    version.resources = [{ resource: "tokens", responseKind: { kind: "Token" }, scope: "Cluster", verbs }];
    return { ...answer, body };
  });
  const backup = (...resources) => work.backup(proxy, { include: [{ resources: ["*.ext.cattle.io", ...resources] }] });
  expect((await backup("configmaps", "secrets")).code).toBe(0);
  expect((await backup("configmaps")).code).toBe(3);
});

test("a restore goes on past an aggregated API that is down, and a plan and a diff name it", async () => {
  const group = "away.test";
  const gadgets = Array.from({ length: 80 }, (_, index) => make(`${group}/v1`, "Gadget", "default", `g${index}`));
  const last = make("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", undefined, "last");
  const archive = await archiveOf([deadApi(group), ...gadgets, last]);

  const { code, report } = await work.restore(cluster, archive, "--yes");
  expect([code, report.counts]).toMatchObject([3, { created: 2, failed: 80 }]);
  expect(report.objects.find(({ outcome }) => outcome === "failed").reason).toContain(`${group}/v1`);

  expect((await work.restore(cluster, archive, "--yes", "--dry-run")).report.counts).toMatchObject({
    unchanged: 2,
    failed: 80,
  });
  const compared = await kubestow(["diff", archive, "-o", "json"], { cluster });
  expect([compared.code, compared.report.counts]).toMatchObject([3, { same: 2, missing: 0 }]);
  expect(warningsOf(compared)).toContain(`unreadable gadgets.${group}/default/g0`);
  expect(warningsOf(await unpackedBackup(cluster, { include: [{ resources: [`gadgets.${group}`] }] }))).not.toContain(
    "unknown-resource",
  );
});

test("a dead version of a group does not condemn another in a plan", async () => {
  await Promise.all([
    registerDeadApi("mixed.test"),
    cluster.apply(crd("mixed.test", "Part", { versions: [{ ...crd("", "Part").spec.versions[0], name: "v2" }] })),
  ]);
  const { report } = await work.restore(
    cluster,
    await archiveOf([make("mixed.test/v2", "Part", "default", "a")]),
    "--yes",
    "--dry-run",
  );
  expect(report.counts).toMatchObject({ created: 1, failed: 0 });
});

test("where the list of Namespaces fails, they are read by name", async () => {
  const names = Array.from({ length: 20 }, (_, index) => `many-${index}`);
  await cluster.apply(names.flatMap((name) => [make("v1", "Namespace", undefined, name), configMap(name, "many")]));
  const proxy = await apiProxy(cluster, ({ path, query, headers }) => {
    const isWhole = path === "/api/v1/namespaces" && query.limit !== "1" && !headers.accept.includes("Metadata");
    return isWhole ? { status: 400, body: { kind: "Status", message: "injected" } } : undefined;
  });
  const { code, report } = await unpackedBackup(proxy, { include: [{ resources: ["configmaps"], names: ["many"] }] });
  expect(proxy.log.map(({ status }) => status)).toContain(400);
  expect([code, report.resources]).toEqual([0, { configmaps: 20, namespaces: 20 }]);
});
