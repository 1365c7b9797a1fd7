import { join } from "node:path";
import {
  apiProxy,
  configMap,
  crd,
  decoded,
  deployment,
  namespaceNamed,
  ROOT,
  secret,
  sharedClusters,
  unique,
  workspace,
  writesOf,
} from "../support/index.js";

const { source, target } = sharedClusters();
let work;
beforeAll(async () => {
  work = await workspace();
});

test("the shipped rules move every hosts entry to the new address", async () => {
  const ns = await source.namespace("address");
  const group = `${unique("infra")}.cluster.x-k8s.io`;
  const hosts = (address) => `${address} harbor.sylva vault.sylva\n192.0.2.100 other.sylva\n`;
  const byFlux = {
    labels: { "kustomize.toolkit.fluxcd.io/name": "coredns", "kustomize.toolkit.fluxcd.io/namespace": ns },
  };
  const template = { apiVersion: `${group}/v1`, kind: "MachineTemplate", metadata: { name: "workers", namespace: ns } };
  const web = deployment(ns, "web", { pod: { hostAliases: [{ ip: "192.0.2.10", hostnames: ["harbor.sylva"] }] } });
  await source.apply([
    crd(group, "MachineTemplate"),
    configMap(ns, "coredns", { data: { hosts: hosts("192.0.2.10") }, ...byFlux }),
  ]);
  await source.apply([
    secret(ns, "values", { stringData: { hosts: hosts("192.0.2.10") } }),
    web,
    { ...template, spec: { commands: [`echo '${hosts("192.0.2.10")}'`] } },
  ]);
  const archive = await work.archive(source, {
    include: [{ namespaces: [ns], resources: ["cm", "secrets", "deploy", `*.${group}`] }],
  });

  const rules = join(ROOT, "resourcesets/new-address.rules.yaml");
  const { code, report, stderr } = await work.restore(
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
  await source.apply([deployment(ns, "web"), configMap(ns, "settings", { data: { old: "x" } })]);
  const archive = await work.archive(source, { include: [{ namespaces: [ns], resources: ["cm", "deploy"] }] });
  const rules = work.rules({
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
  const vars = work.file("\ufeffREPLICAS: 3\r\nVERSION: 1.10\r\n");

  const proxy = await apiProxy(target);
  const unset = await work.restore(proxy, archive, "--rules", rules, "--var", "REPLICAS=3");
  expect(unset).toMatchObject({
    code: 2,
    report: { error: { code: "unset-variable", message: expect.stringContaining("VERSION") } },
  });
  const idle = await work.restore(
    proxy,
    archive,
    "--rules",
    work.rules({ patches: [{ match: { names: ["absent"] }, merge: { a: 1 } }] }),
  );
  expect(idle).toMatchObject({ code: 2, report: { error: { code: "patch-unused" } } });
  expect(writesOf(proxy)).toEqual([]);

  expect((await work.restore(target, archive, "--rules", rules, "--vars", vars)).code).toBe(0);
  expect((await target.read(deployment(ns, "web"))).spec.replicas).toBe(3);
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
    configMap(ns, "app", { data: { credential: `secret://${keys}:db` } }),
    secret(keys, "db", { stringData: { password: "x" } }),
  ]);
  const references = [
    {
      from: { resources: ["cm"] },
      path: "data.credential",
      to: "secrets",
      pattern: "secret://(?P<namespace>[^:]+):(?P<name>.+)",
    },
  ];
  const archive = await work.archive(source, {
    include: [{ namespaces: [ns], resources: ["cm", "rolebindings"] }],
    references,
  });

  const { code } = await work.restore(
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
