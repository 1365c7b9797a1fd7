import { dirname } from "node:path";
import {
  apiProxy,
  crd,
  dropLocks,
  eventually,
  expectComplete,
  interrupt,
  leasePath,
  loadScene,
  ownedInScene,
  scope,
  sharedClusters,
  workspace,
  write,
} from "../support/index.js";

const { source, target } = sharedClusters();
const FINISHED = "2026-01-01T00:00:00Z";

/** One of each thing that takes several writes. */
async function fill(s) {
  const template = (restartPolicy) => ({
    metadata: { labels: { app: "web" } },
    spec: { restartPolicy, containers: [{ name: "web", image: "web" }] },
  });
  const yin = s.custom("Widget", "yin", {
    ...ownedInScene(s.custom("Widget", "yang")),
    spec: { a: 1 },
    status: { b: 2 },
  });
  const yang = s.custom("Widget", "yang", { ...ownedInScene(yin), spec: { a: 1 }, status: { b: 3 } });
  const job = s.make("batch/v1", "Job", "done", { spec: { suspend: true, template: template("Never") } });
  const objects = [
    ...[s.home, crd(s.group, "Widget"), yin, yang, job, s.configMap("child", ownedInScene(yin))],
    s.make("apps/v1", "Deployment", "web", {
      spec: { selector: { matchLabels: { app: "web" } }, template: template("Always") },
    }),
    s.make("batch/v1", "CronJob", "nightly", {
      spec: { schedule: "0 0 29 2 *", jobTemplate: { spec: { template: template("Never") } } },
    }),
  ];
  await loadScene(source, objects);
  const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
  const status = { conditions, startTime: FINISHED, completionTime: FINISHED, succeeded: 1 };
  await source.patch(`${await source.pathOf(job)}/status`, { status });
  await source.patch(await source.pathOf(job), { spec: { suspend: false } });

  // One plain manager, whose name the restore borrows, and two objects with no field that anybody could own.
  const [plain, ...blanks] = [
    s.custom("Widget", "plain", { spec: { a: 1 } }),
    ...["x", "y"].map((name) => s.configMap(name, { data: undefined })),
  ];
  await source.create(`/apis/${s.group}/v1/namespaces/${s.namespace}/widgets`, plain);
  await source.patch(`${await source.pathOf(plain)}/status`, { status: { b: 4 } });
  for (const [index, { metadata }] of (await source.apply(blanks)).entries()) {
    const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: metadata.name, uid: metadata.uid }];
    await source.patch(await source.pathOf(blanks[1 - index]), { metadata: { ownerReferences } });
  }
  const sets = await eventually(async () => {
    const found = await source.list(`/apis/apps/v1/namespaces/${s.namespace}/replicasets`);
    return found.length > 0 && found;
  });
  return [...objects.slice(2), plain, ...blanks, s.make("apps/v1", "ReplicaSet", sets[0].metadata.name)];
}

async function essence(cluster, object) {
  const { kind, metadata, spec, data, status } = await cluster.read(object);
  const owners = (metadata.ownerReferences ?? []).map(async ({ uid, name, ...type }) => {
    const owner = await cluster.read({ ...type, metadata: { name, namespace: metadata.namespace } });
    return [name, uid === owner.metadata.uid];
  });
  const managers = (metadata.managedFields ?? []).map(({ manager }) => manager);
  return {
    name: metadata.name,
    owners: await Promise.all(owners),
    managers: [...new Set(managers)].filter((name) => name !== "kube-controller-manager").sort(),
    ...(kind === "Job" ? { suspend: spec.suspend, completionTime: status.completionTime } : { spec, data }),
    ...(kind === "Widget" && { status }),
  };
}

test("a restore that is killed again and again, after each sort of write, is finished by running it again", async () => {
  const [s, work] = [scope("killed"), await workspace({ ownLockIn: [target] })];
  const objects = await fill(s);
  const archive = await work.archive(
    source,
    s.select("configmaps", "{deployments,replicasets}.apps", "*.batch", `*.${s.group}`),
  );

  const points = [
    write(/POST .*customresourcedefinitions$/),
    write(/POST .*configmaps$/, /"name":"[xy]"/),
    write(/widgets\/.*\/status$/),
    write(/POST .*replicasets$/),
    write(/POST .*\/jobs$/),
    write(/jobs\/done\/status$/),
    write(/cronjobs\/nightly$/, /"suspend":false/),
  ];
  const takePoint = (request) => {
    const reached = points.findIndex((isPoint) => isPoint(request));
    return reached >= 0 && points.splice(reached, 1);
  };
  const proxy = await apiProxy(target);
  while (points.length > 0) {
    await interrupt(work.restore(proxy, archive), proxy, takePoint);
    // Spares the ten seconds in which the next run makes sure that this one is dead. The last one does wait.
    if (points.length > 0) await dropLocks(work.stateNamespace, target);
  }

  expectComplete(await work.restore(target, archive));
  for (const object of objects) expect(await essence(target, object)).toEqual(await essence(source, object));
  const pods = await target.list(`/api/v1/namespaces/${s.namespace}/pods`);
  expect(pods.map(({ metadata }) => metadata.ownerReferences[0].kind)).toEqual(["ReplicaSet"]);
  for (const collection of [
    dirname(leasePath(work.stateNamespace)),
    `/api/v1/namespaces/${work.stateNamespace}/configmaps`,
  ])
    expect((await target.list(collection)).filter(({ metadata }) => metadata.name.includes("kubestow"))).toEqual([]);
});
