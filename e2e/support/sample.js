// A small application, and a way to tell that it arrived, for the tests that cross versions.
import { parse } from "lossless-json";
import { eventually } from "./eventually.js";
import { crd, loadScene } from "./scene.js";

/** A set, as JSON, that takes what `loadSample` made under this name. */
export const sampleSet = (name) =>
  JSON.stringify({
    apiVersion: "kubestow/v1",
    kind: "ResourceSet",
    metadata: { name: "sample" },
    spec: {
      include: [{ namespaces: [name], labels: "app=sample" }],
      references: [{ from: { resources: [`widgets.${name}.test`] }, path: "spec.secret", to: "secrets" }],
      restore: { holds: [{ match: { resources: [`widgets.${name}.test`] }, merge: { spec: { paused: true } } }] },
    },
  });

function sampleObjects(namespace) {
  const [group, labels] = [`${namespace}.test`, { app: "sample" }];
  const annotations = { "scene.example.test/owner": `${group}/v1,Widget,main` };
  const object = (apiVersion, kind, metadata, rest) => ({
    apiVersion,
    kind,
    metadata: { namespace, labels, ...metadata },
    ...rest,
  });
  const template = {
    metadata: { labels: { run: "web" } },
    spec: { containers: [{ name: "web", image: "example.test/web" }] },
  };
  return [
    { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace, labels } },
    crd(group, "Widget"),
    object(
      `${group}/v1`,
      "Widget",
      { name: "main" },
      { spec: { secret: "db", serial: 9007199254740993n }, status: { phase: "Ready" } },
    ),
    // Without the label, so that only the Widget's reference brings it.
    object("v1", "Secret", { name: "db", labels: {} }, { data: { key: "AP8QgA==" } }),
    object("v1", "ConfigMap", { name: "settings", annotations }, { data: { greeting: "grüß dich\n" } }),
    object("v1", "Service", { name: "web" }, { spec: { clusterIP: "None", selector: { run: "web" } } }),
    object("apps/v1", "Deployment", { name: "web" }, { spec: { selector: { matchLabels: { run: "web" } }, template } }),
    object(
      "rbac.authorization.k8s.io/v1",
      "Role",
      { name: "Sample: reader" },
      {
        rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get"] }],
      },
    ),
  ];
}

/** Puts the sample into a namespace and an API group made from `name`. Returns its content, by API path. */
export async function loadSample(cluster, name) {
  const live = await loadScene(cluster, sampleObjects(name));
  // The controller annotates it, which would otherwise race with the backup.
  await eventually(async () =>
    Boolean((await cluster.read(live.find(({ kind }) => kind === "Deployment"))).metadata.annotations),
  );
  return contentAt(cluster, await Promise.all(live.map(cluster.pathOf)));
}

/** What must be the same in any cluster, of the objects at these API paths. */
export async function contentAt(cluster, paths) {
  return Object.fromEntries(await Promise.all(paths.map(async (path) => [path, await contentOf(cluster, path)])));
}

async function contentOf(cluster, path) {
  const { status: code, text } = await cluster.request("GET", path);
  if (code !== 200) return `HTTP ${code}`;
  const exactly = (digits) => (String(Number(digits)) === digits ? Number(digits) : { digits });
  // Servers before 1.34 spell out `creationTimestamp: null` in a template.
  const timeless = (key, value) => (key === "creationTimestamp" ? undefined : value);
  const { metadata, status, ...rest } = parse(text, timeless, exactly);
  const { namespace, labels = {}, annotations = {}, ownerReferences = [] } = metadata;
  const owners = ownerReferences.map(async ({ apiVersion, kind, name, uid }) => {
    const owner = await cluster.read({ apiVersion, kind, metadata: { name, namespace } });
    return { kind, name, isLinked: owner?.metadata.uid === uid };
  });
  const isCustom = /\.(?:test|cattle\.io|x-k8s\.io)\//.test(rest.apiVersion);
  return { ...rest, labels, annotations, owners: await Promise.all(owners), ...(isCustom && status && { status }) };
}
