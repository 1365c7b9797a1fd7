import { configMap, openDesk, secret } from "./rules/desk.js";
import { sharedClusters } from "./support/index.js";

const { source } = sharedClusters();
let desk;
beforeAll(async () => {
  desk = await openDesk();
});
const sets = (cluster, ...args) => desk.run(cluster, "sets", ...args, "-o", "json");

test("list names the catalogue, and what show prints is a set that does the same", async () => {
  expect((await sets(undefined, "list")).report.sets.map(({ name }) => name)).toEqual(
    expect.arrayContaining(["rancher-full", "sylva", "cluster"]),
  );
  const shown = desk.file((await desk.run(undefined, "sets", "show", "sylva@1")).stdout);
  expect(await sets(undefined, "diff", "sylva", shown)).toMatchObject({ code: 0, report: { rules: [] } });
  expect(await sets(undefined, "diff", "rancher-full", "rancher-basic")).toMatchObject({
    code: 3,
    report: { rules: [{ change: "added", section: "exclude", rule: { resources: ["secrets."] } }] },
  });
});

test("lint names the line of a typo, and warns of rules that cannot match", async () => {
  const typo = desk.file("apiVersion: kubestow/v1\nkind: RestoreRules\nspec:\n  patchs: []\n");
  expect(await sets(undefined, "lint", typo)).toMatchObject({
    code: 2,
    report: { error: { message: expect.stringContaining(`${typo}:4`), hint: 'did you mean "patches"?' } },
  });
  const wrongKind = desk.file("apiVersion: kubestow/v1\nkind: restorerules\nspec:\n  patches: []\n");
  expect((await sets(undefined, "lint", wrongKind)).report.error.message).toContain(`${wrongKind}:2: kind: expected`);
  const suspect = desk.set({
    include: [{ resources: ["secrest"] }, { resources: ["clusterroles"], namespaces: ["a"] }],
  });
  expect((await sets(undefined, "lint", suspect)).report.warnings.map(({ code }) => code)).toEqual([
    "unknown-resource",
    "never-matches",
  ]);
});

test("explain works offline, and asks the cluster only where labels decide", async () => {
  const ns = await source.namespace("explain");
  await source.apply([configMap(ns, "web", {}, { labels: { tier: "web" } }), configMap(ns, "plain")]);
  const set = desk.set({
    include: [
      { resources: ["cm"], labels: "tier=web", why: "The front" },
      { resources: ["Widget"], why: "Ours" },
    ],
    exclude: [{ names: ["old-*"], why: "Leftovers" }],
  });
  const explain = async (cluster, id) => {
    const { verdict, rules } = (await sets(cluster, "explain", set, id)).report;
    return [verdict, ...rules.map(({ why }) => why)];
  };
  expect(await explain(undefined, "widgets.example.test/shop/a")).toEqual(["included", "Ours"]);
  expect(await explain(undefined, "widgets.example.test/shop/old-a")).toEqual(["excluded", "Leftovers", "Ours"]);
  expect(await explain(undefined, `cm/${ns}/web`)).toEqual(["depends", "The front"]);
  expect(await explain(source, `cm/${ns}/web`)).toEqual(["included", "The front"]);
  expect(await explain(source, `cm/${ns}/plain`)).toEqual(["not-selected"]);
});

test("coverage lists idle rules and left-out references, and diff --live the objects between two sets", async () => {
  const ns = await source.namespace("coverage");
  await source.apply([configMap(ns, "app", { secret: "db" }), secret(ns, "db")]);
  const include = [
    { resources: ["cm"], namespaces: [ns], names: ["app"] },
    { resources: ["ingresses"], namespaces: [ns], why: "None yet" },
  ];
  const linked = desk.set({
    include,
    references: [{ from: { resources: ["cm"] }, path: "data.secret", to: "secrets" }],
  });
  expect(await sets(source, "coverage", linked, "--no-follow", "--strict")).toMatchObject({
    code: 3,
    report: {
      unmatchedRules: [{ why: "None yet" }],
      warnings: [{ code: "reference-left-out", id: `secrets/${ns}/db` }],
    },
  });
  expect((await sets(source, "diff", desk.set({ include }), linked, "--live")).report.objects).toEqual({
    added: [`secrets/${ns}/db`],
    removed: [],
  });
});
