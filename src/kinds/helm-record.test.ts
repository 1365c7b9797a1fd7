import { gzipSync } from "node:zlib";
import { parse } from "yaml";
import { parseJson, stringifyJson } from "../json/json.js";
import { base64, helmRecord, make, moved, releaseIn } from "../restorer/prepare/move.fixture.js";
import { editHelmObjects, editHelmRelease, helmObjectsOf } from "./helm-record.js";

const settings = (namespace) => `---
# Source: web/templates/settings.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop   # stays
  namespace: ${namespace}
data: { mode: 0755, flag: yes, mode: "repeated" }
`;
const ROLE = "---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: { name: reader }\n";
const manifestAfter = async (manifest, moves?) =>
  releaseIn((await moved(helmRecord({ namespace: "shop", manifest }), moves)).object).manifest;

test("moves a release, its objects, hooks and values, and keeps the rest of its text", async () => {
  const secret = (name) =>
    `apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata: {url: "${base64(`db.${name}`)}"}\n`;
  const release = (name) => ({
    name: "shop",
    namespace: name,
    info: { notes: `Connect to db.${name}.svc` },
    chart: { metadata: { name: "shop" }, values: { namespace: name } },
    config: { namespaceOverride: name, user: "shop", host: `db.${name}`, ...parseJson('{"id":9007199254740993}') },
    manifest: settings(name) + ROLE,
    hooks: [{ name: "a", manifest: secret(name) }],
  });
  const { object, changes } = await moved(helmRecord(release("shop")));
  expect(stringifyJson(releaseIn(object))).toBe(stringifyJson(release("copy")));
  expect(changes.map(({ path }) => path)).toEqual(["metadata.namespace", "data.release"]);
});

test.each(["no", "123", "1e3"])("quotes the namespace %s, which Helm would not read as text", async (name) => {
  expect(await manifestAfter(settings("shop"), { shop: name })).toBe(settings(`"${name}"`));
});

test.each([
  ["a block", "text: |\n    a\n    db.shop.svc\n  next: 1", { text: "a\ndb.copy.svc\n", next: 1 }],
  ["a list indented too little", 'a: [\n  "db.shop",\n"b"\n]\n  c: 1', { a: ["db.copy", "b"], c: 1 }],
  ["quotes indented too little", 'a: "db.shop\nb\n\nc"\n  d: "e"#f', { a: "db.copy b\nc", d: "e" }],
  ["an alias that must not follow", "namespaces: [&n shop]\n  user: *n", { namespaces: ["copy"], user: "shop" }],
  ["a merge key", "a: &a { host: db.shop }\n  b: { <<: *a }", { a: { host: "db.copy" }, b: { host: "db.copy" } }],
  [
    "a list that grows",
    "excludedNamespaces: [shop]\n  mode: 0644\n  flag: on\n  day: 2026-01-01\n  time: 1:30",
    { excludedNamespaces: ["shop", "copy"], mode: 420, flag: true, day: "2026-01-01", time: "1:30" },
  ],
])("keeps the meaning of a document with %s", async (_, spec, expected) => {
  const text = await manifestAfter(`---\napiVersion: a.test/v1\nkind: Widget\nmetadata: {}\nspec:\n  ${spec}\n`);
  expect(parse(text, { version: "1.1" }).spec).toEqual(expected);
});

test("moves the objects of a record that stays, and leaves a record that names nothing moved as it is", async () => {
  const inTools = (manifest) => helmRecord({ namespace: "tools", manifest }, { namespace: "tools" });
  expect(releaseIn((await moved(inTools(settings("shop")))).object)).toEqual(releaseIn(inTools(settings("copy"))));
  expect((await moved(inTools(settings("tools")))).object).toEqual(inTools(settings("tools")));
});

test("moves a record of the ConfigMap driver", async () => {
  const data = { release: base64(gzipSync('{"namespace":"shop"}')) };
  const record = make("v1 ConfigMap", { data }, { name: "sh.helm.release.v1.web.v1", labels: { owner: "helm" } });
  expect(releaseIn((await moved(record)).object)).toEqual({ namespace: "copy" });
});

test.each([
  ["is not gzip", () => ({ ...helmRecord({}), data: { release: base64(base64("hunter2")) } })],
  ["is too large", () => helmRecord({ manifest: " ".repeat(2 ** 26) })],
  ["has bad YAML", () => helmRecord({ manifest: "namespace: shop\n a: [hunter2" })],
])("a record that %s fails if it moves, and is warned of if not", async (_, build) => {
  const record = build();
  expect((await moved(record)).refusal).toMatch(/^This Helm release record cannot(?!.*hunter2)/);
  const { refusal, leftovers } = await moved({ ...record, metadata: { ...record.metadata, namespace: "tools" } });
  expect([refusal, leftovers.length]).toEqual([undefined, 1]);
});

test("drops objects from the manifest, its lists and the hooks", () => {
  const items = [make("v1 Secret"), make("rbac.authorization.k8s.io/v1 ClusterRole")];
  const list = `---\n${JSON.stringify({ apiVersion: "v1", kind: "List", items })}\n`;
  const record = helmRecord({ manifest: ROLE + settings("shop") + list, hooks: [{ manifest: ROLE }] });
  const before = record.data.release;
  const keep = (keeps) => editHelmRelease(record, (release) => editHelmObjects(release, keeps));
  expect([keep(() => true), record.data.release]).toEqual([false, before]);

  expect(keep(({ kind }) => kind !== "ClusterRole")).toBe(true);
  expect(helmObjectsOf(record).map(({ kind }) => kind)).toEqual(["ConfigMap", "Secret"]);
  expect(releaseIn(record)).toMatchObject({ manifest: expect.stringContaining(settings("shop")), hooks: [] });
});
