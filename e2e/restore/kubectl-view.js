// What two clusters hold, as kubectl shows it. Nothing here comes from the product.
import { isDeepStrictEqual } from "node:util";

const SERVER_METADATA = ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"];

/** Every stored object by its ID. Long integers become text, so that rounding cannot hide a change. */
export async function dump(cluster) {
  const listed = await cluster
    .get("/apis")
    .then(({ groups }) => groups.map(({ preferredVersion }) => preferredVersion));
  const paths = ["/api/v1", ...listed.map(({ groupVersion }) => `/apis/${groupVersion}`)];
  const answers = await Promise.all(paths.map((path) => cluster.request("GET", path)));
  const resources = new Map();
  for (const { body } of answers.filter(({ status }) => status === 200)) {
    const group = body.groupVersion.includes("/") ? `.${body.groupVersion.split("/")[0]}` : "";
    for (const { name, kind, verbs } of body.resources) {
      if (verbs.includes("create") && verbs.includes("list") && name !== "events")
        resources.set(`${body.groupVersion}/${kind}`, name + group);
    }
  }
  const text = await cluster.kubectl("get", [...resources.values()].join(), "-A", "-o=json", "--show-managed-fields");
  const { items } = JSON.parse(text.replace(/: (-?\d{16,})(,?)$/gm, ': "integer $1"$2'));
  const idOf = ({ apiVersion, kind, metadata }) =>
    [resources.get(`${apiVersion}/${kind}`), metadata.namespace, metadata.name].filter(Boolean).join("/");
  return new Map(items.map((item) => [idOf(item), item]));
}

/** For each ID, the paths at which `after` differs from `before`, or "missing". Owners are compared by what they lead to. */
export function alterations(before, after, ids) {
  const [from, to] = [portable(before), portable(after)];
  const found = ids.map((id) => [id, after.has(id) ? differingPaths(from(id), to(id), "").sort() : "missing"]);
  return Object.fromEntries(found.filter(([, paths]) => paths.length > 0));
}

function portable(objects) {
  const ids = new Map([...objects].map(([id, { metadata }]) => [metadata.uid, id]));
  return (id) => {
    const { status, ...object } = JSON.parse(JSON.stringify(objects.get(id)));
    const isCustom = objects.has(`customresourcedefinitions.apiextensions.k8s.io/${id.split("/")[0]}`);
    for (const key of SERVER_METADATA) delete object.metadata[key];
    for (const owner of object.metadata.ownerReferences ?? []) owner.uid = ids.get(owner.uid) ?? `stale ${owner.uid}`;
    return isCustom ? { ...object, status } : object;
  };
}

function differingPaths(a, b, path) {
  if (isDeepStrictEqual(a, b)) return [];
  if (!a || !b || typeof a !== "object" || typeof b !== "object") return [path];
  const step = (key) => {
    if (Array.isArray(a)) return `${path}[${key}]`;
    return /^[\w-]+$/.test(key) ? `${path}${path && "."}${key}` : `${path}["${key}"]`;
  };
  return Object.keys({ ...a, ...b }).flatMap((key) => differingPaths(a[key], b[key], step(key)));
}

export const versionsOf = (objects, ids) =>
  Object.fromEntries(ids.map((id) => [id, objects.get(id)?.metadata.resourceVersion]));

/** The IDs of the objects on which kubestow has left a manager, a label or an annotation. */
export function marked(objects) {
  const traces = ({ labels, annotations, managedFields = [] }) => [
    ...Object.keys({ ...labels, ...annotations }),
    ...managedFields.map(({ manager }) => manager),
  ];
  return [...objects].filter(([, { metadata }]) => traces(metadata).join().includes("kubestow")).map(([id]) => id);
}
