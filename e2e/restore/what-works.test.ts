import { brokenControls } from "../../src/kinds/pod-security.js";
import {
  crd,
  eventually,
  expectComplete,
  expectExit,
  make,
  namespaceNamed,
  resultOf,
  run,
  scope,
  scratch,
  secret,
  sharedClusters,
  tool,
  warned,
  workload,
  workspace,
} from "../support/index.js";

const { source, target } = sharedClusters();
const ENFORCE = "pod-security.kubernetes.io/enforce";
const CONTAINER = { name: "main", image: "example.test/main" };
const TEMPLATE = { spec: { restartPolicy: "Never", containers: [CONTAINER] } };

const idsOf = (ran, code) =>
  warned(ran, code)
    .map(({ id }) => id)
    .sort();

test("a half-done Job arrives suspended, and runs only its other indexes once it is resumed", async () => {
  const [shop, work] = [scope("jobs"), await workspace()];
  const job = (name, spec) => shop.make("batch/v1", "Job", name, { spec: { template: TEMPLATE, ...spec } });
  const payout = job("payout", { completionMode: "Indexed", completions: 3, parallelism: 3 });
  const podsOf = async (cluster) =>
    (await cluster.get(`/api/v1/namespaces/${shop.namespace}/pods?labelSelector=job-name=payout`)).items;
  const indexOf = (pod) => pod.metadata.annotations["batch.kubernetes.io/job-completion-index"];
  await source.apply([shop.home, payout, job("unscheduled")]);
  await eventually(async () => (await podsOf(source)).length === 3);
  for (const pod of (await podsOf(source)).filter((one) => indexOf(one) !== "2"))
    await source.patch(`/api/v1/namespaces/${shop.namespace}/pods/${pod.metadata.name}/status`, {
      status: { phase: "Succeeded" },
    });
  await eventually(async () => (await source.read(payout)).status.succeeded === 2);
  const archive = await work.archive(source, "cluster", "-n", shop.namespace);

  let ran;
  for (const flags of [["--dry-run"], [], []]) {
    ran = expectExit(await work.restore(target, archive, ...flags), 3);
    expect(idsOf(ran, "job-suspended")).toEqual([shop.id("jobs.batch", "payout")]);
  }
  expect(resultOf(ran, shop.id("jobs.batch", "payout")).outcome).toBe("unchanged");
  expect(await podsOf(target)).toEqual([]);

  const [, command] = /`kubectl (.*)`/.exec(warned(ran, "job-suspended")[0].message);
  await target.kubectl(...command.replaceAll("'", "").split(" "));
  await eventually(async () => (await podsOf(target)).length > 0);
  expect((await podsOf(target)).map(indexOf)).toEqual(["2"]);
  for (const cluster of [source, target]) {
    expectComplete(await work.restore(cluster, archive));
    expect((await cluster.read(payout)).spec.suspend).toBe(false);
  }
});

test("an address or a node port that is given up is named with the objects that repeat it", async () => {
  const [shop, work] = [scope("pinned"), await workspace()];
  const service = (name, type) => shop.make("v1", "Service", name, { spec: { type, ports: [{ port: 53 }] } });
  await source.apply([shop.home, service("dns"), service("web", "NodePort"), service("unnamed")]);
  const address = (await source.read(service("dns"))).spec.clusterIP;
  const [{ nodePort }] = (await source.read(service("web"))).spec.ports;
  await source.apply([
    shop.configMap("clients", { data: { server: `${address}:53`, url: `http://node:${nodePort}/` } }),
    shop.configMap("other", { data: { server: `1${address}`, timeout: `${nodePort}` } }),
    secret(shop.namespace, "login", { stringData: { url: `db://admin:hunter2@${address}` } }),
  ]);
  const rival = { spec: { type: "NodePort", ports: [{ port: 80, nodePort }] } };
  await target.apply([make("v1", "Service", await target.namespace("rival"), "rival", rival)]);
  const archive = await work.archive(source, "cluster", "-n", shop.namespace);

  for (const flags of [["--dry-run"], [], []]) {
    const ran = expectExit(await work.restore(target, archive, ...flags), 3);
    const [clients, login] = [shop.id("configmaps", "clients"), shop.id("secrets", "login")];
    const messages = Object.fromEntries(warned(ran, "address-changed").map(({ id, message }) => [id, message]));
    expect(messages).toEqual({
      [shop.id("services", "dns")]: expect.stringMatching(`${address} .* ${clients}, ${login};`),
      [shop.id("services", "web")]: expect.stringMatching(`${nodePort} .* ${clients};`),
    });
    expect(ran.stdout + ran.stderr).not.toContain("hunter2");
  }
  expectComplete(await work.restore(source, archive));
});

const CONFINED = {
  securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
  containers: [{ ...CONTAINER, securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } } }],
};

test("each workload whose pods Pod Security will refuse is named, before and after its Namespace exists", async () => {
  const [shop, work] = [scope("psa"), await workspace()];
  const { replicas: _, ...daemons } = workload("DaemonSet", shop.namespace, "agent").spec;
  const cron = { schedule: "0 0 1 1 *", jobTemplate: { spec: { template: TEMPLATE } } };
  const db = workload("StatefulSet", shop.namespace, "db", {
    pod: { containers: [{ ...CONTAINER, volumeMounts: [{ name: "data", mountPath: "/data" }] }] },
  });
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  db.spec.volumeClaimTemplates = [{ metadata: { name: "data" }, spec: claim }];
  await source.apply([
    shop.home,
    shop.make("v1", "ServiceAccount", "default"),
    shop.make("v1", "Pod", "legacy", TEMPLATE),
    workload("Deployment", shop.namespace, "web"),
    workload("Deployment", shop.namespace, "idle", { replicas: 0 }),
    workload("Deployment", shop.namespace, "confined", { pod: CONFINED }),
    db,
    shop.make("apps/v1", "DaemonSet", "agent", { spec: daemons }),
    shop.make("batch/v1", "Job", "once", { spec: { template: TEMPLATE } }),
    shop.make("batch/v1", "CronJob", "nightly", { spec: cron }),
    shop.make("batch/v1", "CronJob", "paused", { spec: { ...cron, suspend: true } }),
  ]);
  await source.apply([namespaceNamed(shop.namespace, { labels: { [ENFORCE]: "restricted" } })]);
  const archive = await work.archive(source, "cluster", "-n", shop.namespace);

  const refused = ["cronjobs.batch nightly", "daemonsets.apps agent", "deployments.apps web", "jobs.batch once"]
    .concat("pods legacy", "statefulsets.apps db")
    .map((one) => shop.id(...one.split(" ")));
  for (const flags of [["--dry-run"], [], ["--dry-run"]]) {
    const ran = expectExit(await work.restore(target, archive, ...flags), 3);
    expect(idsOf(ran, "pods-refused")).toEqual(refused);
    expect(warned(ran, "pods-refused")[0].message).toMatch(/restricted \([^()]*runAsNonRoot != true[^()]*\)/);
    expect(resultOf(ran, shop.id("pods", "legacy")).outcome).toBe("failed");
  }
  expect((await target.read(shop.home)).metadata.labels[ENFORCE]).toBe("restricted");
});

test("the Pod Security Standards are read as the server reads them", async () => {
  const [main] = CONFINED.containers;
  const inPod = (more) => ({ securityContext: { ...CONFINED.securityContext, ...more } });
  const inMain = (more) => ({ containers: [{ ...main, securityContext: { ...main.securityContext, ...more } }] });
  const variants = [
    {},
    { securityContext: {} },
    { hostPID: true },
    { initContainers: [{ ...CONTAINER, name: "init" }] },
    { os: { name: "windows" }, securityContext: { runAsNonRoot: true }, containers: [CONTAINER] },
    { containers: [{ ...main, ports: [{ containerPort: 80, hostPort: 80 }] }] },
    { containers: [{ ...main, livenessProbe: { tcpSocket: { port: 80, host: "example.test" } } }] },
    { hostUsers: false, ...inMain({ procMount: "Unmasked" }) },
    { securityContext: {}, ...inMain(CONFINED.securityContext) },
    ...[{ hostPath: { path: "/x" } }, { nfs: { server: "example.test", path: "/" } }, { emptyDir: {} }].map((one) => ({
      volumes: [{ name: "v", ...one }],
    })),
    ...["net.ipv4.tcp_rmem", "net.ipv4.tcp_syncookies", "kernel.msgmax"].map((name) =>
      inPod({ sysctls: [{ name, value: "1" }] }),
    ),
    ...[{ type: "container_engine_t" }, { user: "root" }, { level: "s0" }].map((one) => inPod({ seLinuxOptions: one })),
    ...["NET_BIND_SERVICE", "CHOWN", "NET_ADMIN"].map((one) => inMain({ capabilities: { drop: ["ALL"], add: [one] } })),
    inPod({ runAsUser: 0 }),
    inPod({ appArmorProfile: { type: "Unconfined" } }),
    inMain({ runAsNonRoot: false }),
    inMain({ seccompProfile: { type: "Unconfined" } }),
    inMain({ privileged: true, allowPrivilegeEscalation: true }),
  ];
  const newest = Number(/1\.(\d+)/.exec(target.version)[1]);
  for (const [level, minor] of ["baseline", "restricted"].flatMap((one) => [21, newest].map((at) => [one, at]))) {
    const shop = scope("standards");
    const labels = { [ENFORCE]: level, [`${ENFORCE}-version`]: `v1.${minor}` };
    await target.apply([namespaceNamed(shop.namespace, { labels }), shop.make("v1", "ServiceAccount", "default")]);
    for (const variant of variants) {
      const pod = shop.make("v1", "Pod", "one", { spec: { ...CONFINED, ...variant } });
      const { status } = await target.request("POST", `/api/v1/namespaces/${shop.namespace}/pods?dryRun=All`, pod);
      const expected = brokenControls(pod, level, minor).length > 0 ? 403 : 201;
      expect({ level, minor, variant, status }).toEqual({ level, minor, variant, status: expected });
    }
  }
});

const CHART = {
  "Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
  "templates/all.yaml": `{{- range .Values.names }}
---
apiVersion: v1
kind: ConfigMap
metadata: { name: {{ . }} }
data: { version: "{{ $.Values.version }}" }
{{- end }}
`,
};

test.concurrent.each(["secret", "configmap"])(
  "Helm, with its %s driver, agrees with an older release that is restored over a newer one",
  async (driver) => {
    const [shop, work] = [await source.namespace("helm"), await workspace({ ownLockIn: [source] })];
    const [chart, home] = [scratch(CHART), scratch()];
    const env = {
      HELM_CACHE_HOME: home,
      HELM_CONFIG_HOME: home,
      HELM_DATA_HOME: home,
      KUBECACHEDIR: home,
      HELM_DRIVER: driver,
    };
    const helm = async (...args) =>
      expectExit(await run(await tool("helm"), [...args, "-n", shop], { cluster: source, env }), 0).stdout;
    const json = async (...args) => JSON.parse(await helm(...args, "web", "-o", "json"));
    const history = async () => (await json("history")).map(({ revision, status }) => `${revision} ${status}`);
    const versionOf = async (name) =>
      (await source.find(`/api/v1/namespaces/${shop}/configmaps/${name}`))?.data.version;
    await helm("install", "web", chart, "--set", "version=1,names={settings}");
    const archive = await work.archive(source, "cluster", "-n", shop);
    await helm("upgrade", "web", chart, "--set", "version=2,names={settings,added}");

    const { report } = expectComplete(await work.restore(source, archive, "--yes"));
    expectComplete(await work.restore(source, report.undo.archive, "--yes", "--prune"));
    expect([await history(), await versionOf("settings")]).toEqual([["1 superseded", "2 deployed"], "2"]);

    expectComplete(await work.restore(source, archive, "--yes"));
    expect(await history()).toEqual(["1 superseded", "2 superseded", "3 deployed"]);
    expect(await json("status")).toMatchObject({ version: 3, info: { status: "deployed" } });
    expect([(await json("get", "values")).version, await versionOf("settings")]).toEqual([1, "1"]);
    await helm("upgrade", "web", chart, "--reuse-values", "--set", "version=4");
    expect([await versionOf("settings"), await versionOf("added")]).toEqual(["4", undefined]);
  },
);

test("the plan fails the objects that their tightened CRD refuses, as the run does", async () => {
  const [shop, work] = [scope("ratchet"), await workspace()];
  const text = { type: "string" };
  const define = (isTight) => {
    const tight = (more) => (isTight ? more : {});
    const properties = {
      size: { type: "integer", ...tight({ maximum: 100 }) },
      least: { type: "integer" },
      mode: { ...text, ...tight({ enum: ["fast"], default: "fast" }) },
      host: { ...text, ...tight({ pattern: "^(?i)[[:alpha:]]+$" }) },
    };
    const rules = [{ rule: "!has(self.least) || self.least <= self.size" }, { rule: "self.size == oldSelf.size" }];
    const spec = {
      type: "object",
      properties,
      ...tight({ required: ["size", "mode"], "x-kubernetes-validations": rules }),
    };
    const status = { type: "object", properties: { phase: { ...text, ...tight({ maxLength: 2 }) } } };
    const openAPIV3Schema = { type: "object", properties: { spec, status } };
    const versions = [
      { name: "v1", served: true, storage: true, schema: { openAPIV3Schema }, subresources: { status: {} } },
    ];
    return crd(shop.group, "Queue", { versions });
  };
  const specs = {
    good: { size: 5, least: 5, host: "Db" },
    status: { size: 5 },
    large: { size: 500 },
    slow: { size: 5, mode: "slow" },
    bare: {},
    odd: { size: 5, host: "db-1" },
    rule: { size: 5, least: 6 },
  };
  const queues = Object.entries(specs).map(([name, spec]) => shop.custom("Queue", name, { spec }));
  await source.apply([shop.home, define(false), ...queues]);
  await source.patch(`${await source.pathOf(queues[1])}/status`, { status: { phase: "Ready" } });
  await source.apply([define(true)]);
  const archive = await work.archive(source, "cluster", "-n", shop.namespace);

  const failing = Object.keys(specs).slice(1).sort();
  // The second dry run finds the CRD in the target.
  for (const flags of [["--dry-run"], [], ["--dry-run"]]) {
    const { report } = expectExit(await work.restore(target, archive, ...flags), 3);
    const failed = report.objects.filter(({ outcome }) => outcome === "failed");
    expect(failed.map(({ id }) => id.split("/").at(-1)).sort()).toEqual(failing);
    expect(failed.find(({ id }) => id.endsWith("/large")).reason).toMatch(/spec\.size.*100/);
  }
});
