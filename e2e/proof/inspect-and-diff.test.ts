import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  configMap,
  crd,
  kubestow,
  outcomes,
  ownedBy,
  scratch,
  secret,
  sharedClusters,
  unique,
  workspace,
} from "../support/index.js";

const { source, target } = sharedClusters();
const SECRET = /first-password|second-password|Zmlyc3QtcGFzc3dvcmQ|c2Vjb25kLXBhc3N3b3Jk/;
const AWKWARD = { on: "yes", octal: "0123", escape: "\u001b[31m\tred\u202e\n", "<<": "=", text: "two\nlines\n" };
const hostile = `${unique("role")}\u001b[2J`;
let [work, ns, group, archive, spec, widget] = [];

beforeAll(async () => {
  [work, ns, group] = [await workspace(), await source.namespace("proof"), `${unique("proof")}.example.test`];
  await source.apply([
    crd(group, "Widget"),
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "ClusterRole", metadata: { name: hostile } },
  ]);
  const body = {
    apiVersion: `${group}/v1`,
    kind: "Widget",
    metadata: { name: "a", namespace: ns },
    spec: { size: 9007199254740993n, ...AWKWARD },
  };
  widget = await source.create(`/apis/${group}/v1/namespaces/${ns}/widgets`, body);
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: "web", namespace: ns },
    spec: { ports: [{ port: 80 }] },
  };
  await source.apply([
    configMap(ns, "owned", { data: { a: "1" }, ...ownedBy(widget) }),
    configMap(ns, "goes"),
    service,
  ]);
  // Client-side apply keeps a copy of the values in an annotation.
  await source.kubectl(
    "apply",
    "-f",
    work.file(secret(ns, "db", { stringData: { password: "first-password", user: "app" } })),
  );
  spec = {
    include: [
      { namespaces: [ns], resources: ["cm", "secrets", "svc", `*.${group}`] },
      { resources: ["clusterroles"], names: [`${hostile.slice(0, -4)}*`] },
    ],
  };
  archive = await work.archive(source, spec);
});

const offline = (command, ...args) => work.run(undefined, command, ...args, "-i", "key.txt");

test("inspect counts by kind and namespace, and keeps control codes off the terminal", async () => {
  const { code, report } = await offline("inspect", archive, "-o", "json");
  expect(code).toBe(0);
  expect(report).toMatchObject({
    set: "shop@1",
    backupResult: "complete",
    resources: { secrets: 1, namespaces: 1 },
    namespaces: { [ns]: 6 },
  });
  const { stdout } = await offline("inspect", archive, "--resource", "clusterroles");
  expect(stdout).toContain("\\u001b[2J");
  expect(stdout).not.toContain("\u001b");
});

test("inspect prints YAML that kubectl reads back exactly, with Secret values only on request", async () => {
  const { stdout } = await offline("inspect", archive, "-o", "yaml");
  expect(stdout).not.toMatch(SECRET);
  expect(stdout).toContain("password: (hidden)");
  expect(stdout).not.toContain("\u001b");

  const shown = await offline("inspect", archive, "-o", "yaml", "--show-secrets", "--resource", "secret,widget");
  expect(shown.stdout).toContain("password: Zmlyc3QtcGFzc3dvcmQ=");
  const reread = await source.kubectl(
    "annotate",
    "--local",
    "-f",
    work.file(shown.stdout),
    "a=b",
    "-o",
    "jsonpath={.spec}",
  );
  expect(reread).toContain('"size":9007199254740993');
  expect(JSON.parse(reread)).toMatchObject(AWKWARD);
});

test("latest refuses an archive that was copied under a newer name and receipt", async () => {
  const store = scratch();
  const receipt = JSON.parse(readFileSync(join(work.cwd, `${archive}.json`), "utf8"));
  const copyAs = (name, time) => {
    writeFileSync(join(store, name), readFileSync(join(work.cwd, archive)));
    writeFileSync(join(store, `${name}.json`), JSON.stringify({ ...receipt, time }));
    return offline("verify", "latest", "--store", store, "-o", "json");
  };
  expect((await copyAs(archive, receipt.time)).code).toBe(0);
  const time = new Date(Date.parse(receipt.time) + 1).toISOString();
  const copy = await copyAs(`shop-${receipt.clusterId}-${time.replace(/[-:]/g, "")}.tar.gz.age`, time);
  expect(copy).toMatchObject({ code: 1, report: { error: { code: "false-receipt" } } });
});

test("verify passes a whole archive, and fails a cut one", async () => {
  expect(await offline("verify", archive)).toMatchObject({ code: 0, stdout: expect.stringContaining(archive) });
  writeFileSync(join(work.cwd, "cut"), readFileSync(join(work.cwd, archive)).subarray(0, -1));
  expect(await offline("verify", "cut", "-o", "json")).toMatchObject({
    code: 1,
    report: { error: { code: "invalid-archive" } },
  });
});

test("diff sees no difference in a restored copy, and every one in a cluster that has moved on", async () => {
  const diff = (cluster, ...args) => work.run(cluster, "diff", archive, ...args, "-i", "key.txt", "-o", "json");
  expect((await work.restore(target, archive)).code).toBe(0);
  expect(await diff(target)).toMatchObject({
    code: 0,
    report: { counts: { changed: 0, missing: 0, extra: 0, same: 8 } },
  });

  await source.apply([configMap(ns, "comes"), secret(ns, "db", { stringData: { password: "second-password" } })]);
  await source.delete(`/api/v1/namespaces/${ns}/configmaps/goes`);
  await source.patch(`${await source.pathOf(widget)}/status`, { status: { phase: "Broken" } });
  const later = await work.archive(source, spec);
  for (const { code, report, stdout } of [await diff(source), await diff(undefined, later)]) {
    const different = report.objects.filter(({ outcome }) => outcome !== "same");
    expect(code).toBe(3);
    expect(outcomes(different)).toEqual({
      [`configmaps/${ns}/comes`]: "extra",
      [`configmaps/${ns}/goes`]: "missing",
      [`secrets/${ns}/db`]: "changed",
      [`widgets.${group}/${ns}/a`]: "changed",
    });
    expect(different.flatMap(({ differences = [] }) => differences)).toEqual([
      { path: "data.password", from: "(hidden)", to: "(hidden)" },
      { path: "status.phase", to: "Broken" },
    ]);
    expect(stdout).not.toMatch(SECRET);
  }

  expect((await diff(source, "--id", `secret/${ns}/db`, "--id", `secrets/${ns}/typo`)).report.error.code).toBe(
    "no-match",
  );

  const coloured = await kubestow(["diff", archive, later, "-i", "key.txt", "--resource", "cm"], {
    cwd: work.cwd,
    env: { FORCE_COLOR: "1" },
  });
  expect(coloured.stdout).toContain(`\u001b[31m- configmaps/${ns}/goes (missing)`);
  expect(coloured.stdout).not.toContain("secrets/");
});
