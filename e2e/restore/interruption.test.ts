import { apiProxy, crd, eventually, loadScene, sharedClusters } from "../support/index.js";
import { ownedBy, scenario } from "./scenario.js";

const { source, target } = sharedClusters();
const FINISHED = "2026-01-01T00:00:00Z";

/** One of each thing that takes several writes. */
async function fill(s) {
  const template = (restartPolicy) => ({
    metadata: { labels: { app: "web" } },
    spec: { restartPolicy, containers: [{ name: "web", image: "web" }] },
  });
  const yin = s.custom("Widget", "yin", { ...ownedBy(s.custom("Widget", "yang")), spec: { a: 1 }, status: { b: 2 } });
  const yang = s.custom("Widget", "yang", { ...ownedBy(yin), spec: { a: 1 }, status: { b: 3 } });
  const job = s.object("batch/v1", "Job", "done", { spec: { suspend: true, template: template("Never") } });
  const objects = [
    ...[s.home, crd(s.group, "Widget"), yin, yang, job, s.configMap("child", ownedBy(yin))],
    s.object("apps/v1", "Deployment", "web", {
      spec: { selector: { matchLabels: { app: "web" } }, template: template("Always") },
    }),
    s.object("batch/v1", "CronJob", "nightly", {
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
  return [...objects.slice(2), plain, ...blanks, s.object("apps/v1", "ReplicaSet", sets[0].metadata.name)];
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
  const s = await scenario({ source, target }, "killed");
  const objects = await fill(s);
  await s.backup(s.select("configmaps", "{deployments,replicasets}.apps", "*.batch", `*.${s.group}`));

  const creates =
    (pattern) =>
    ({ method, path, body }) =>
      method === "POST" && pattern.test(`${path} ${body}`);
  const points = [
    creates(/customresourcedefinitions /),
    creates(/configmaps .*"name":"[xy]"/),
    ({ path }) => path.includes("/widgets/") && path.endsWith("/status"),
    creates(/replicasets /),
    creates(/\/jobs /),
    ({ path }) => path.endsWith("/jobs/done/status"),
    ({ path, body }) => path.endsWith("/cronjobs/nightly") && body.includes('"suspend":false'),
  ];
  const proxy = await apiProxy(target);
  const lease = `/apis/coordination.k8s.io/v1/namespaces/${s.stateNamespace}/leases/kubestow`;
  while (points.length > 0) {
    const run = s.startRestore([], proxy);
    let isOver = false;
    proxy.hook = async (request, forward) => {
      if (isOver) return "reset";
      const reached = request.isWrite ? points.findIndex((isPoint) => isPoint(request)) : -1;
      if (reached < 0) return undefined;
      isOver = true;
      points.splice(reached, 1);
      await forward();
      run.kill("SIGKILL");
      return "reset";
    };
    const { signal, stderr } = await run.done;
    if (signal !== "SIGKILL") throw new Error(`the run ended before any of ${points.join("\n")}\n${stderr}`);
    // Spares the ten seconds in which the next run makes sure that this one is dead. The last one does wait.
    if (points.length > 0) await target.delete(lease);
  }

  expect((await s.restore()).trouble).toEqual([]);
  for (const object of objects) expect(await essence(target, object)).toEqual(await essence(source, object));
  const pods = await target.list(`/api/v1/namespaces/${s.namespace}/pods`);
  expect(pods.map(({ metadata }) => metadata.ownerReferences[0].kind)).toEqual(["ReplicaSet"]);
  for (const collection of [lease.replace(/\/kubestow$/, ""), `/api/v1/namespaces/${s.stateNamespace}/configmaps`])
    expect((await target.list(collection)).filter(({ metadata }) => metadata.name.includes("kubestow"))).toEqual([]);
});
