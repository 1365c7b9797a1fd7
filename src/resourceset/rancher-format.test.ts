import { stringify } from "yaml";
import { loadSet } from "./load.js";
import { rancherMatcher } from "./rancher-matcher.js";
import { objectAt, TYPES, useFiles } from "./sets.fixture.js";

const files = useFiles();

const IDS = ["secrets/a/one", "secrets/b/two", "configmaps/a/three", "namespaces/four", "widgets.example.test/a/five"];
const BODIES = { "secrets/a/one": { labels: { app: "web" }, type: "a,b" } };
const expression = (operator, values) => ({ labelSelectors: { matchExpressions: [{ key: "app", operator, values }] } });

test.each([
  [{}, "one two three four"],
  [{ apiVersion: "example.test/v1" }, "five"],
  [{ kindsRegexp: "ecret" }, "one two"],
  [{ kindsRegexp: "^ConfigMap$" }, "three"],
  [{ kindsRegexp: "^configmap$" }, ""],
  [{ kinds: ["namespaces"], kindsRegexp: "^Config" }, "three four"],
  [{ kindsRegexp: ".", excludeKinds: ["secrets"] }, "three four"],
  [{ kinds: ["Secret"], kindsRegexp: "^$", excludeKinds: ["secrets"] }, "one two"],
  [{ excludeKinds: ["secrets"] }, "one two three four"],
  [{ resourceNames: ["one"], resourceNameRegexp: "^f" }, "one four"],
  [{ resourceNameRegexp: "^t", excludeResourceNameRegexp: "o" }, "three"],
  [{ resourceNames: ["two"], excludeResourceNameRegexp: "o" }, "two three"],
  [{ namespaces: ["b"] }, "two four"],
  [{ namespaces: ["b"], namespaceRegexp: "^a" }, "one two three four"],
  [{ labelSelectors: { matchLabels: { app: "web" } } }, "one"],
  [expression("In", ["db", "web"]), "one"],
  [expression("NotIn", ["web"]), "two three four"],
  [expression("Exists"), "one"],
  [expression("DoesNotExist"), "two three four"],
  [{ fieldSelectors: { type: "a,b" } }, "one"],
  [{ kinds: null, resourceNameRegexp: "", namespaces: [] }, "one two three four"],
])("%j takes %j", (selector, expected) => {
  const matcher = rancherMatcher({ apiVersion: "v1", ...selector });
  const taken = IDS.filter((id) => matcher.matches(...objectAt(id, BODIES[id])));
  expect(taken.map((id) => id.split("/").at(-1)).join(" ")).toBe(expected);
});

test("a version that is not served selects nothing", () => {
  const served = { ...TYPES.get("widgets.example.test"), versions: [{ name: "v2" }] };
  const covers = (apiVersion) => rancherMatcher({ apiVersion }).coversType(served);
  expect([covers("example.test/v1"), covers("example.test/v2")]).toEqual([false, true]);
});

test("a list narrows a request only where no regex widens it", () => {
  const lists = { apiVersion: "v1", namespaces: ["a"], resourceNames: ["b"] };
  expect(rancherMatcher(lists).narrowing).toEqual({ namespaces: ["a"], names: ["b"] });
  expect(rancherMatcher({ ...lists, namespaceRegexp: "x", excludeResourceNameRegexp: "x" }).narrowing).toEqual({});
});

describe("files", () => {
  const theirs = {
    apiVersion: "resources.cattle.io/v1",
    kind: "ResourceSet",
    metadata: { name: "theirs", uid: "1", managedFields: [] },
    controllerReferences: [{ apiVersion: "apps/v1", resource: "deployments", namespace: "a", name: "b" }],
    resourceSelectors: [{ apiVersion: "v1" }],
  };
  const load = (value) => loadSet(files({ "set.yaml": stringify(value, { aliasDuplicateObjects: false }) }));
  const list = (...items) => ({ apiVersion: "v1", kind: "List", items });

  test("keep their own selection, and gain links to report and Rancher's restore rules", async () => {
    const { set } = await load(theirs);
    expect(set).toMatchObject({ follow: false, exclude: [], include: [{ origin: "theirs resourceSelectors[0]" }] });
    expect(set.restore.controllers).toContainEqual({ resource: "deployments.apps", namespace: "a", name: "b" });
    expect(set.restore.patches).toEqual((await loadSet("rancher-full")).set.restore.patches);
    expect(set.references).toEqual((await loadSet("cluster")).set.references);
  });

  test("read as kubectl prints them", async () => {
    expect((await load(list(theirs))).set.name).toBe("theirs");
    await expect(load(list(theirs, theirs))).rejects.toThrow(/set.yaml.* 2\b/);
  });

  test.each([
    [{ kindsRegexp: "(" }, /set.yaml:\d+: resourceSelectors\[0\].kindsRegexp:/],
    [{ kindRegexp: "." }, /"kindRegexp"/],
    [expression("Has"), /operator: .*NotIn/],
    [{ labelSelectors: { matchLabels: { app: "a b" } } }, /labelSelectors:/],
  ])("refuse %j", async (selector, message) => {
    await expect(load({ ...theirs, resourceSelectors: [{ apiVersion: "v1", ...selector }] })).rejects.toThrow(message);
  });
});
