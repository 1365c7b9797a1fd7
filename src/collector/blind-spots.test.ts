import { ApiError } from "../model/cluster.js";
import { Journal } from "../model/events.js";
import { CRDS } from "../model/id.js";
import { TypeIndex } from "../model/resource-type.js";
import { loadKubernetesRules } from "../resourceset/kubernetes-rules.js";
import { loadSet } from "../resourceset/load.js";
import { useFiles } from "../resourceset/sets.fixture.js";
import { collect } from "./collector.js";
import { Selection } from "./selection.js";
import { Snapshot } from "./snapshot.js";

const files = useFiles();
const WIDGETS = "widgets.example.test";
const served = (resource, kind, namespaced = true, verbs = ["get", "list", "create"]) => ({
  resource,
  kind,
  namespaced,
  aliases: [],
  versions: [{ name: "v1", verbs, hasStatus: false }],
});
const raw = (name, rest = {}, metadata = {}) => {
  const view = { apiVersion: "v1", kind: "Any", metadata: { name, ...metadata }, ...rest };
  // As the server spells it.
  return { view, bytes: Buffer.from(JSON.stringify(view).replaceAll("<", "\\u003c")) };
};
const CONFIG_MAPS = { resources: ["configmaps"] };

/** Collects from a small cluster. `answers` has each kind's objects, or the status with which its list fails. */
async function collected(spec, { answers = {}, down = [], more = [], only = undefined } = {}) {
  const types = [served("configmaps", "ConfigMap"), served("nodes", "Node", false), served(WIDGETS, "Widget"), ...more];
  const all = { [CRDS]: [raw(WIDGETS, {}, { labels: { move: "" } })], ...answers };
  const cluster = {
    revision: async () => "1",
    get: async () => undefined,
    discover: async () => ({
      types: new TypeIndex(types),
      unavailableGroups: down,
      unavailableVersions: down.map((group) => `${group}/v1`),
    }),
    async *list({ resource }) {
      if (typeof all[resource] === "number") throw new ApiError(all[resource], {});
      yield all[resource] ?? [];
    },
  };
  const file = { apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name: "test" }, spec };
  const selection = new Selection((await loadSet(files({ "set.yaml": JSON.stringify(file) }))).set, {
    namespaces: only,
  });
  const journal = new Journal();
  const sink = async (batch) => void [...batch];
  const collector = { snapshot: await Snapshot.open(cluster, journal), selection, journal, sink };
  const { unlisted } = await collect(collector, await loadKubernetesRules(), { follow: true, strict: false });
  const codes = journal.warnings.map(({ code, id }) => (id ? `${code} ${id}` : code));
  return { result: journal.result, codes, unlisted };
}

test("kinds that no include rule covers are unlisted, and an empty kind that was listed is not", async () => {
  const more = [served("bindings", "Binding", true, ["create"])];
  const everything = { include: [{ resources: ["*"] }] };
  expect(await collected({ include: [CONFIG_MAPS], dependents: [{ resources: [WIDGETS] }] })).toEqual({
    result: "complete",
    codes: [],
    unlisted: ["nodes", WIDGETS],
  });
  expect((await collected({ ...everything, exclude: [CONFIG_MAPS] }, { more })).unlisted).toEqual([
    "bindings",
    "configmaps",
  ]);
  expect((await collected(everything, { only: ["shop"] })).unlisted).toEqual(["nodes"]);
  expect((await collected(everything, { answers: { [CRDS]: [raw("olds.a.test")] } })).unlisted).toEqual([
    "olds.a.test",
  ]);
});

describe.each([403, 500])("with CRDs answering %i", (status) => {
  const answers = { [CRDS]: status };
  const marked = { crdLabels: "move" };
  const widgets = { resources: [WIDGETS], required: false };

  test.each([
    ["include", { include: [CONFIG_MAPS, marked] }],
    ["dependents", { include: [CONFIG_MAPS], dependents: [marked] }],
    ["exclude", { include: [CONFIG_MAPS, widgets], exclude: [marked] }],
    ["except", { include: [CONFIG_MAPS, { ...widgets, except: [marked] }] }],
    ["references", { include: [CONFIG_MAPS, widgets], references: [{ from: marked, path: "spec.a", to: "nodes" }] }],
  ])("crdLabels in %s leave a gap", async (_, spec) => {
    expect(await collected(spec, { answers })).toEqual({
      result: "incomplete",
      codes: ["crds-unreadable"],
      unlisted: ["nodes", WIDGETS],
    });
    expect((await collected(spec)).result).toBe("complete");
  });

  test("a set without crdLabels is complete", async () => {
    const run = await collected({ include: [CONFIG_MAPS, widgets] }, { answers });
    expect(run).toEqual({ result: "complete", codes: [], unlisted: ["nodes"] });
  });
});

test("a selected kind with no list verb leaves a gap, unless every rule names its objects", async () => {
  const cluster = {
    more: [served("dials.a.test", "Dial", false, ["get", "create"])],
    answers: { "dials.a.test": 405 },
  };
  const named = { resources: ["dials"], names: ["a"] };
  expect((await collected({ include: [named] }, cluster)).result).toBe("complete");
  expect(await collected({ include: [named, { resources: ["dials"] }] }, cluster)).toMatchObject({
    result: "incomplete",
    codes: ["unreadable"],
    unlisted: expect.arrayContaining(["dials.a.test"]),
  });
});

test("globbed namespaces are read from all namespaces when those cannot be listed", async () => {
  const answers = { namespaces: 500, configmaps: 403 };
  const spec = { include: [{ ...CONFIG_MAPS, namespaces: ["shop-*"] }] };
  expect(await collected(spec, { answers })).toEqual({
    result: "incomplete",
    codes: ["forbidden"],
    unlisted: ["configmaps", "nodes", WIDGETS],
  });
});

const references = [{ from: CONFIG_MAPS, path: "data.dial", to: "dials.down.test" }];
test.each([
  ["no rule", {}, []],
  ["dependents", { dependents: [{ resources: ["*.down.test"] }] }, ["api-unavailable"]],
  ["a negative crdLabels", { include: [{ crdLabels: "!move" }] }, ["api-unavailable"]],
  ["a reference", { references }, ["reference-unreadable dials.down.test/shop/d"]],
  ["an excluded reference", { references, exclude: [{ resources: ["*.down.test"] }] }, []],
])("a group that is down is unlisted; with %s", async (_, spec, codes) => {
  const answers = { configmaps: [raw("a", { data: { dial: "d" } }, { namespace: "shop" })] };
  expect(await collected({ include: [CONFIG_MAPS], ...spec }, { answers, down: ["down.test"] })).toEqual({
    result: codes.length > 0 ? "incomplete" : "complete",
    codes,
    unlisted: expect.arrayContaining(["*.down.test"]),
  });
});

test("an object is too large by its create request, not by the server's JSON", async () => {
  const namespace = "shop";
  const configmaps = [
    raw("control", { data: { a: "\x01".repeat(600_000) } }, { namespace }),
    raw("markup", { data: { a: "<".repeat(600_000) } }, { namespace }),
    raw("managed", {}, { namespace, managedFields: [{ manager: "a".repeat(3_200_000) }] }),
  ];
  expect(await collected({ include: [CONFIG_MAPS] }, { answers: { configmaps } })).toMatchObject({
    result: "incomplete",
    codes: ["too-large-to-restore configmaps/shop/control"],
  });
});
