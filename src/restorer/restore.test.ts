import { configMap, crd, cronJob, deployment, namespace, object, ownedBy, secret, widget } from "../testing/objects.js";
import { deniedBy } from "../testing/refusals.js";
import { Workspace } from "../testing/workspace.js";

const DB = "secrets/shop/db";
let space: Workspace;
let source;
let target;

beforeEach(async () => {
  space = await Workspace.open();
  ({ source, target } = space);
  for (const cluster of [source, target]) cluster.put(namespace("shop"));
  source.put(secret("shop/db", { password: "archived" }));
});
afterEach(() => space.close());

const archive = async (restore = {}) =>
  (await space.backup({ set: space.setFile({ include: [{ namespaces: ["shop"] }], restore }) })).archive;
const afterPlan = (act) => target.before(({ isWrite }) => isWrite, act);
const outcomes = ({ objects }) => Object.fromEntries(objects.map(({ id, outcome }) => [id, outcome]));
const password = () => atob(target.read(DB).data.password);
const deny = (id) =>
  target.hooks.push((request, forward) =>
    request.id === id && ["create", "replace"].includes(request.verb) ? Promise.reject(deniedBy("policy")) : forward(),
  );

describe("an object that appears after the plan", () => {
  beforeEach(() => afterPlan(() => target.put(secret("shop/db", { password: "theirs" }))));

  test("stays without consent, also when the restore is undone", async () => {
    const report = await space.restore(await archive());
    expect([report.result, outcomes(report)[DB]]).toEqual(["incomplete", "failed"]);
    await space.restore(report.undo.archive, { prune: true, yes: true });
    expect(password()).toBe("theirs");
  });

  test("is not covered by a yes to the plan that was shown", async () => {
    for (const [cluster, value] of [
      [source, "a"],
      [target, "b"],
    ])
      cluster.put(configMap("shop/hosts", { value }));
    const report = await space.restore(await archive(), { confirm: async () => true });
    expect(outcomes(report)).toMatchObject({ [DB]: "failed", "configmaps/shop/hosts": "updated" });
  });

  test("is replaced with --yes, and comes back with the undo", async () => {
    const report = await space.restore(await archive(), { yes: true });
    expect([report.result, outcomes(report)[DB], password()]).toEqual(["complete", "updated", "archived"]);
    await space.restore(report.undo.archive, { prune: true, yes: true });
    expect(password()).toBe("theirs");
  });
});

test("a change of status after the plan needs no consent, and saves nothing more", async () => {
  for (const cluster of [source, target]) cluster.put(crd("Widget"));
  source.put(widget("shop/a", { size: 1 }));
  target.put(widget("shop/a", { size: 2 }));
  afterPlan(() => target.edit("widgets.example.test/shop/a", { status: { phase: "Busy" } }));
  const report = await space.restore(await archive(), { confirm: async () => true });
  expect(report.objects).toContainEqual({ id: "widgets.example.test/shop/a", outcome: "updated" });
});

test("a create whose answer was lost is the restore's own", async () => {
  target.hooks.push(async ({ id, verb }, forward) => {
    if (id === DB && verb === "create") await forward();
    return forward();
  });
  const report = await space.restore(await archive());
  expect([report.result, outcomes(report)[DB]]).toEqual(["complete", "created"]);
});

test("an object that is gone when the run ends is not reported as created", async () => {
  target.before(
    ({ verb, options }) => verb === "list" && options.metadataOnly && target.read(DB),
    () => target.remove(DB),
  );
  const report = await space.restore(await archive());
  expect(outcomes(report)[DB]).toBe("failed");
  expect(report.warnings).toContainEqual(expect.objectContaining({ code: "missing-after-restore", id: DB }));
});

test("a token Secret is not written where its account is missing", async () => {
  source.put(object("v1", "ServiceAccount", "shop/robot"));
  const metadata = { annotations: { "kubernetes.io/service-account.name": "robot" } };
  source.put(secret("shop/token", {}, { type: "kubernetes.io/service-account-token", metadata }));
  const report = await space.restore(await archive({ skip: [{ names: ["robot"] }] }));
  expect(outcomes(report)["secrets/shop/token"]).toBe("failed");
  expect(target.log.filter(({ id }) => id === "secrets/shop/token")).toEqual([]);
});

test.each([
  ["created", undefined],
  ["updated", { replicas: 5 }],
])("a ReplicaSet is blocked with a Deployment that cannot be %s", async (_, existing) => {
  const web = source.put(deployment("shop/web", { replicas: 1 }));
  source.put({ ...deployment("shop/web-1", { replicas: 1 }, ownedBy(web)), kind: "ReplicaSet" });
  if (existing) target.put(deployment("shop/web", existing));
  deny("deployments.apps/shop/web");
  const report = await space.restore(await archive(), { yes: true });
  expect(outcomes(report)).toMatchObject({
    "deployments.apps/shop/web": "failed",
    "replicasets.apps/shop/web-1": "blocked",
  });
  expect(target.read("replicasets.apps/shop/web-1")).toBeUndefined();
});

test("an old revision that the target removes at once is skipped, and no failure", async () => {
  const { ownerReferences } = ownedBy(source.put(deployment("shop/web"))).metadata;
  const metadata = { ownerReferences: [{ ...ownerReferences[0], controller: true }] };
  source.put({ ...deployment("shop/web-1", { replicas: 0 }, { metadata }), kind: "ReplicaSet" });
  const id = "replicasets.apps/shop/web-1";
  target.before(
    (request) => request.id === id && request.verb === "get" && target.read(id),
    () => target.remove(id),
  );
  const report = await space.restore(await archive());
  expect([report.result, outcomes(report)[id]]).toEqual(["complete", "skipped"]);
});

test.each([true, false])("the dry run and the run agree on a tolerated denial (exists: %s)", async (exists) => {
  if (exists) target.put(secret("shop/db", { password: "theirs" }));
  deny(DB);
  const path = await archive({ tolerateDenials: [{ match: { names: ["db"] }, webhook: "policy" }] });
  const dry = await space.restore(path, { dryRun: true });
  expect([dry.result, outcomes(dry)[DB]]).toEqual(["complete", "skipped"]);
  expect(outcomes(await space.restore(path))).toEqual(outcomes(dry));
});

describe("consent", () => {
  const controllers = [{ resource: "deployments.apps", namespace: "ops", name: "operator" }];
  const install = () => [namespace("ops"), deployment("ops/operator", { replicas: 2 })].map((one) => target.put(one));
  const operatorWrites = () => target.log.filter(({ id, actor }) => id.endsWith("/operator") && actor === "kubestow");

  test("is needed to stop a controller", async () => {
    install();
    await expect(space.restore(await archive({ controllers }))).rejects.toMatchObject({ code: "confirmation-needed" });
    expect([operatorWrites(), target.read(DB)]).toEqual([[], undefined]);
  });

  test("is needed to stop one that appears after the plan", async () => {
    afterPlan(install);
    await expect(space.restore(await archive({ controllers }))).rejects.toMatchObject({ code: "confirmation-needed" });
    expect([operatorWrites(), target.read(DB)]).toEqual([[], undefined]);
  });

  test("is needed to label a system Namespace only once it is in use", async () => {
    source.edit("namespaces/default", { metadata: { labels: { level: "restricted" } } });
    const { archive } = await space.backup();
    target.put(cronJob("default/nightly"));
    await expect(space.restore(archive)).rejects.toMatchObject({ code: "confirmation-needed" });
    target.remove("cronjobs.batch/default/nightly");
    expect(outcomes(await space.restore(archive))["namespaces/default"]).toBe("updated");
  });
});
