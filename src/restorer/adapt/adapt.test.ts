import { helmObjectsOf } from "../../kinds/helm-record.js";
import {
  CLASSES,
  claim,
  configMap,
  crd,
  deployment,
  namespace,
  object,
  secret,
  storageClass,
} from "../../testing/objects.js";
import { Workspace } from "../../testing/workspace.js";
import { helmRecord } from "../prepare/move.fixture.js";

let space: Workspace;
beforeEach(async () => {
  space = await Workspace.open();
  space.source.put(namespace("shop"));
});
afterEach(() => space.close());

const backUp = async (options = {}) => (await space.backup(options)).archive;
const resultOf = ({ objects }, id) => objects.find((one) => one.id === id);
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }, controller) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid, controller }] },
});
const THINGS = "things.example.test";
const thing = (path, extra) => object("example.test/v1", "Thing", path, extra);
const rules = (spec) => ({ rulesFiles: [space.rulesFile(spec)] });
const recordOf = (one) =>
  helmRecord({ namespace: "shop", manifest: `---\n${JSON.stringify(one)}\n` }, { labels: { name: "web" } });
const kindsInRecord = (cluster, name) =>
  helmObjectsOf(cluster.read(`secrets/${name}/sh.helm.release.v1.web.v1`)).map(({ kind }) => kind);

describe("what a skipped object owns", () => {
  test.each([
    { controller: true, isInTarget: false, outcome: "skipped" },
    { controller: false, isInTarget: false, outcome: "skipped" },
    { controller: true, isInTarget: true, outcome: "skipped" },
    { controller: false, isInTarget: true, outcome: "created" },
  ])("%j", async ({ controller, isInTarget, outcome }) => {
    const owner = space.source.put(configMap("shop/owner"));
    const child = space.source.put(configMap("shop/child", {}, ownedBy(owner, controller)));
    space.source.put(configMap("shop/grandchild", {}, ownedBy(child, true)));
    if (isInTarget) for (const one of [namespace("shop"), configMap("shop/owner")]) space.target.put(one);
    const report = await space.restore(await backUp(), rules({ skip: [{ names: ["owner"] }] }));
    for (const name of ["child", "grandchild"])
      expect(resultOf(report, `configmaps/shop/${name}`).outcome).toBe(outcome);
  });
});

describe("a handle", () => {
  const handles = { sorts: [{ match: { resources: [THINGS] }, sort: "handle", fields: ["spec.id"] }] };
  beforeEach(() => {
    for (const cluster of [space.source, space.target]) cluster.put(crd("Thing"));
    space.source.put(thing("shop/a", { spec: { id: "one" } }));
  });

  test("needs consent in another cluster, and is never pruned", async () => {
    const archive = await backUp();
    await expect(space.restore(archive, rules(handles))).rejects.toMatchObject({ code: "confirmation-needed" });
    const { undo } = await space.restore(archive, { ...rules(handles), confirm: async () => true });
    await space.restore(undo.archive, { prune: true, yes: true });
    expect(space.target.read(`${THINGS}/shop/a`).spec).toEqual({ id: "one" });
  });

  test("is not pointed at something else", async () => {
    for (const one of [namespace("shop"), thing("shop/a", { spec: { id: "two" } })]) space.target.put(one);
    const report = await space.restore(await backUp(), { ...rules(handles), yes: true });
    expect([resultOf(report, `${THINGS}/shop/a`).outcome, space.target.read(`${THINGS}/shop/a`).spec.id]).toEqual([
      "failed",
      "two",
    ]);
  });

  test("is skipped in a copy if no rule pauses it, whatever else is removed from it", async () => {
    const copies = [{ match: {}, remove: ["metadata.labels.other"] }];
    const report = await space.restore(await backUp(), { ...rules({ ...handles, copies }), copy: true });
    expect(resultOf(report, `${THINGS}/shop/a`).outcome).toBe("skipped");
  });

  test("that is parked is taken over by a plain restore", async () => {
    const given = rules({ ...handles, copies: [{ match: { resources: [THINGS] }, park: { spec: { paused: true } } }] });
    const archive = await backUp();
    expect((await space.restore(archive, { ...given, copy: true })).parked).toEqual([`${THINGS}/shop/a`]);
    expect((await space.restore(archive, { ...given, dryRun: true })).plan.takeovers).toEqual([`${THINGS}/shop/a`]);
  });

  test.each([
    [false, "complete"],
    [true, "confirmation-needed"],
  ])("with unheld: %s, a migration ends %s", async (unheld, end) => {
    const run = space.migrate(rules({ sorts: [{ ...handles.sorts[0], unheld }] }));
    expect(
      await run.then(
        ({ result }) => result,
        ({ code }) => code,
      ),
    ).toBe(end);
  });
});

describe("a copy", () => {
  const beside = { context: "source", mapNamespaces: { shop: "test" } };

  test.each([
    ["a host", [{ host: "shop.example.test" }], "skipped"],
    ["no host", [{}], "skipped"],
    ["no rules", undefined, "skipped"],
    ["a host that is patched", [{ host: "old.example.test" }], "created"],
    ["a patched host, and a rule without one", [{ host: "old.example.test" }, {}], "skipped"],
    ["the address of its own Service", [{ host: "web.shop.svc" }], "created"],
  ])("of an Ingress with %s", async (_, ingressRules, outcome) => {
    space.source.put(object("networking.k8s.io/v1", "Ingress", "shop/web", { spec: { rules: ingressRules } }));
    space.source.put(configMap("shop/links", { home: "old.example.test" }));
    const patches = [{ match: {}, replace: { from: "old.example.test", to: "new.example.test" } }];
    const report = await space.restore(await backUp(), { ...beside, ...rules({ patches }) });
    expect(resultOf(report, "ingresses.networking.k8s.io/test/web").outcome).toBe(outcome);
  });

  test.each([
    [{ nfs: { server: "files", path: "/" } }, "failed"],
    [{ nfs: { server: "files", path: "/", readOnly: true } }, "created"],
    [{ csi: { driver: "nfs.csi.k8s.io", volumeAttributes: { server: "files", share: "/" } } }, "failed"],
    [{ csi: { driver: "keys.example.test", volumeAttributes: { issuer: "own" } } }, "created"],
  ])("of a workload that mounts %j, and its Helm record", async (volume, outcome) => {
    const web = deployment("shop/web");
    web.spec.template = { ...web.spec.template, spec: { volumes: [{ name: "a", ...volume }] } };
    for (const one of [web, recordOf(web)]) space.source.put(one);
    expect(resultOf(await space.restore(await backUp(), beside), "deployments.apps/test/web").outcome).toBe(outcome);
    expect(kindsInRecord(space.source, "test")).toEqual(outcome === "created" ? ["Deployment"] : []);
  });

  test("does not replace an original in the namespace that it is mapped to, nor list it in a Helm record", async () => {
    const [own, other] = [configMap("shop/a", { of: "shop" }), configMap("test/a", { of: "test" })];
    for (const one of [namespace("test"), own, other, recordOf(own)]) space.source.put(one);
    const report = await space.restore(await backUp(), { ...beside, filter: { namespaces: ["shop"] }, yes: true });
    expect([report.counts.failed, space.source.read("configmaps/test/a").data.of]).toEqual([1, "test"]);
    expect(kindsInRecord(space.source, "test")).toEqual([]);
  });

  test.each(["shop", "old"])("is refused in a namespace whose own originals are mapped to %s", async (to) => {
    for (const one of [namespace("test"), configMap("shop/a"), configMap("test/b")]) space.source.put(one);
    const run = space.restore(await backUp(), { ...beside, mapNamespaces: { shop: "test", test: to }, yes: true });
    await expect(run).rejects.toMatchObject({ code: "namespace-clash" });
    expect(space.source.read("configmaps/test/a")).toBeUndefined();
  });

  test("brings back only the cluster-wide objects that it needs", async () => {
    const [needed, other] = ["needed", "other"].map((name) => ({ ...storageClass(), metadata: { name } }));
    for (const one of [needed, other, claim("shop/data", { storageClassName: "needed" })]) space.source.put(one);
    const archive = await backUp();
    for (const name of ["needed", "other"]) space.source.remove(`${CLASSES}/${name}`);
    const report = await space.restore(archive, beside);
    expect(["needed", "other"].map((name) => resultOf(report, `${CLASSES}/${name}`).outcome)).toEqual([
      "created",
      "skipped",
    ]);
  });

  test("is not implied by what an earlier run of a swap has written", async () => {
    for (const one of [namespace("test"), configMap("shop/a"), configMap("test/a"), configMap("default/b")])
      space.source.put(one);
    const [archive, mapNamespaces] = [await backUp(), { shop: "test", test: "shop" }];
    await space.restore(archive, { mapNamespaces });
    expect(resultOf(await space.restore(archive, { mapNamespaces }), "configmaps/default/b").outcome).toBe("unchanged");
  });

  test.each([{ volumes: "take" }, { prune: true, mapNamespaces: {}, copy: true }])("refuses %j", async (options) => {
    space.source.put(configMap("shop/a"));
    await expect(space.restore(await backUp(), { ...beside, ...options })).rejects.toMatchObject({ code: "usage" });
  });
});

test.each([
  ["another release's", { "meta.helm.sh/release-namespace": "other", "meta.helm.sh/release-name": "web" }, []],
  ["no release's", {}, []],
  [
    "this release's",
    { "meta.helm.sh/release-namespace": "shop", "meta.helm.sh/release-name": "web" },
    ["StorageClass"],
  ],
  ["absent", undefined, ["StorageClass"]],
])("a Helm record, where the target's cluster-wide object is %s", async (_, annotations, listed) => {
  space.source.put(recordOf(storageClass()));
  if (annotations) space.target.put({ ...storageClass(), metadata: { name: "disks", annotations } });
  await space.restore(await backUp({ namespaces: ["shop"] }));
  expect(kindsInRecord(space.target, "shop")).toEqual(listed);
});

test.each([
  [{}, "incomplete"],
  [{ moves: [{ match: {}, keep: ["data.*"] }] }, "complete"],
  [{ skip: [{ resources: ["secrets"] }] }, "complete"],
])("an address that cannot be rewritten, with the rules %j", async (spec, result) => {
  space.source.put(secret("shop/store", { binary: "\0db.shop.svc" }));
  const report = await space.restore(await backUp(), { mapNamespaces: { shop: "test" }, ...rules(spec) });
  expect(report.result).toBe(result);
});

test("what is mapped onto one of the target's own objects does not replace it", async () => {
  space.source.put(configMap("shop/aws-auth", { mapRoles: "theirs" }));
  space.target.put(configMap("kube-system/aws-auth", { mapRoles: "ours" }));
  await space.restore(await backUp({ namespaces: ["shop"] }), { mapNamespaces: { shop: "kube-system" }, yes: true });
  expect(space.target.read("configmaps/kube-system/aws-auth").data.mapRoles).toBe("ours");
});
