import { join } from "node:path";
import { apiProxy, crd, ROOT, sharedClusters, unique } from "../support/index.js";
import { configMap, decoded, namespaceNamed, openDesk, secret, workload } from "./desk.js";

const { source, target } = sharedClusters();
let desk;
beforeAll(async () => {
  desk = await openDesk();
});

test("the shipped rules move every hosts entry to the new address", async () => {
  const ns = await source.namespace("address");
  const group = `${unique("infra")}.cluster.x-k8s.io`;
  const hosts = (address) => `${address} harbor.sylva vault.sylva\n192.0.2.100 other.sylva\n`;
  const byFlux = {
    labels: { "kustomize.toolkit.fluxcd.io/name": "coredns", "kustomize.toolkit.fluxcd.io/namespace": ns },
  };
  const template = { apiVersion: `${group}/v1`, kind: "MachineTemplate", metadata: { name: "workers", namespace: ns } };
  const web = workload("Deployment", ns, "web", { hostAliases: [{ ip: "192.0.2.10", hostnames: ["harbor.sylva"] }] });
  await source.apply([crd(group, "MachineTemplate"), configMap(ns, "coredns", { hosts: hosts("192.0.2.10") }, byFlux)]);
  await source.apply([
    secret(ns, "values", { hosts: hosts("192.0.2.10") }),
    web,
    { ...template, spec: { commands: [`echo '${hosts("192.0.2.10")}'`] } },
  ]);
  const archive = await desk.backup(source, {
    include: [{ namespaces: [ns], resources: ["cm", "secrets", "deploy", `*.${group}`] }],
  });

  const rules = join(ROOT, "resourcesets/new-address.rules.yaml");
  const { code, report, stderr } = await desk.restore(
    target,
    archive,
    "--rules",
    rules,
    "--var",
    "OLD_ADDRESS=192.0.2.10",
    "--var",
    "NEW_ADDRESS=198.51.100.7",
  );
  expect(code).toBe(0);
  expect((await target.read(configMap(ns, "coredns"))).data.hosts).toBe(hosts("198.51.100.7"));
  expect(decoded(await target.read(secret(ns, "values")), "hosts")).toBe(hosts("198.51.100.7"));
  expect((await target.read(template)).spec.commands).toEqual([`echo '${hosts("198.51.100.7")}'`]);
  const moved = await target.read(web);
  expect(moved.spec.template.spec.hostAliases[0].ip).toBe("198.51.100.7");
  expect(JSON.stringify(moved.metadata.managedFields)).not.toContain("192.0.2.10");
  expect(report.objects.find(({ id }) => id === `secrets/${ns}/values`).changes).toEqual([
    { path: "data.hosts", why: "The management cluster has a new address" },
  ]);
  expect(report.warnings.map(({ code, id }) => [code, id]).sort()).toEqual([
    ["rewrite-replaces-nodes", `machinetemplates.${group}/${ns}/workers`],
    ["rewrite-reverted", `configmaps/${ns}/coredns`],
  ]);
  expect(stderr).not.toContain("harbor.sylva");
});

test("patches take typed variables, and a faulty rule stops before any write", async () => {
  const ns = await source.namespace("patch");
  await source.apply([workload("Deployment", ns, "web"), configMap(ns, "settings", { old: "x" })]);
  const archive = await desk.backup(source, { include: [{ namespaces: [ns], resources: ["cm", "deploy"] }] });
  const rules = desk.rules({
    patches: [
      { match: { resources: ["deploy"] }, merge: { spec: { replicas: "${REPLICAS}" } } },
      {
        match: { names: ["settings"] },
        json: [
          { op: "remove", path: "/data/old" },
          { op: "add", path: "/data/new", value: "v${VERSION} $${HOME}" },
        ],
      },
    ],
  });
  const vars = desk.file("\ufeffREPLICAS: 3\r\nVERSION: 1.10\r\n");

  const proxy = await apiProxy(target);
  const unset = await desk.restore(proxy, archive, "--rules", rules, "--var", "REPLICAS=3");
  expect(unset).toMatchObject({
    code: 2,
    report: { error: { code: "unset-variable", message: expect.stringContaining("VERSION") } },
  });
  const idle = await desk.restore(
    proxy,
    archive,
    "--rules",
    desk.rules({ patches: [{ match: { names: ["absent"] }, merge: { a: 1 } }] }),
  );
  expect(idle).toMatchObject({ code: 2, report: { error: { code: "patch-unused" } } });
  expect(proxy.log.filter(({ isWrite }) => isWrite)).toEqual([]);

  expect((await desk.restore(target, archive, "--rules", rules, "--vars", vars)).code).toBe(0);
  expect((await target.read(workload("Deployment", ns, "web"))).spec.replicas).toBe(3);
  expect((await target.read(configMap(ns, "settings"))).data).toEqual({ new: "v1.10 ${HOME}" });
});

test("--map-namespace moves objects, binding subjects and declared references", async () => {
  const [ns, keys] = [await source.namespace("old"), await source.namespace("keys")];
  const [newNs, newKeys] = [unique("new"), unique("new-keys")];
  const rbac = "rbac.authorization.k8s.io";
  const binding = (namespace) => ({
    apiVersion: `${rbac}/v1`,
    kind: "RoleBinding",
    metadata: { name: "readers", namespace },
  });
  const subjects = (namespace) => [
    { kind: "ServiceAccount", name: "app", namespace },
    { kind: "ServiceAccount", name: "default", namespace: "default" },
    { apiGroup: rbac, kind: "Group", name: `system:serviceaccounts:${namespace}` },
  ];
  await source.apply([
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "app", namespace: ns } },
    { ...binding(ns), roleRef: { apiGroup: rbac, kind: "ClusterRole", name: "view" }, subjects: subjects(ns) },
    configMap(ns, "app", { credential: `secret://${keys}:db` }),
    secret(keys, "db", { password: "x" }),
  ]);
  const references = [
    {
      from: { resources: ["cm"] },
      path: "data.credential",
      to: "secrets",
      pattern: "secret://(?P<namespace>[^:]+):(?P<name>.+)",
    },
  ];
  const archive = await desk.backup(source, {
    include: [{ namespaces: [ns], resources: ["cm", "rolebindings"] }],
    references,
  });

  const { code } = await desk.restore(
    target,
    archive,
    "--map-namespace",
    `${ns}=${newNs}`,
    "--map-namespace",
    `${keys}=${newKeys}`,
  );
  expect(code).toBe(0);
  expect((await target.read(binding(newNs))).subjects).toEqual(subjects(newNs));
  expect((await target.read(configMap(newNs, "app"))).data.credential).toBe(`secret://${newKeys}:db`);
  expect(await target.read(secret(newKeys, "db"))).toBeDefined();
  expect(await target.read(namespaceNamed(ns))).toBeUndefined();
});
