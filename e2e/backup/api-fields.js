// Reads the fields of Kubernetes' own kinds from a real server's OpenAPI.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freshCluster, programs, scratch } from "../support/index.js";

const FLAGS = [
  "--runtime-config=api/all=true",
  "--feature-gates=AllBeta=true,PodCertificateRequest=true,CoordinatedLeaderElection=false",
];

/** A server that has the kinds which are off by default, too. */
export async function clusterWithAllKinds() {
  const found = await programs();
  const apiServer = join(scratch(), "kube-apiserver");
  writeFileSync(apiServer, `#!/bin/sh\nexec '${found.apiServer}' "$@" ${FLAGS.join(" ")}\n`, { mode: 0o755 });
  return freshCluster({ programs: { ...found, apiServer }, controllers: false });
}

/** Each stored kind with its text fields and label selectors. `field` is the nearest named type and the path in it. */
export async function fieldsOfKinds(cluster) {
  const { paths } = JSON.parse((await cluster.request("GET", "/openapi/v3")).text);
  const kinds = [];
  for (const path of Object.keys(paths).filter((one) => /^(?:api|apis\/[^/]+)\/v\d/.test(one))) {
    const [{ components }, { resources }] = await Promise.all([
      cluster.get(`/openapi/v3/${path}`),
      cluster.get(`/${path}`),
    ]);
    const apiVersion = path.replace(/^apis?\//, "");
    const group = apiVersion.includes("/") ? apiVersion.split("/")[0] : "";
    for (const { name, kind, namespaced, verbs } of resources) {
      if (name.includes("/") || !verbs.includes("create") || !verbs.includes("get")) continue;
      const isIt = (one) => one.kind === kind && one.group === group && apiVersion.endsWith(one.version);
      const root = Object.values(components.schemas).find((one) => one["x-kubernetes-group-version-kind"]?.some(isIt));
      const type = { resource: group ? `${name}.${group}` : name, kind, namespaced, aliases: [] };
      kinds.push({ type, fields: [...leavesOf(root, components.schemas, [], kind, [])] });
    }
  }
  return kinds;
}

/** These name nothing themselves, so a field in them is known by the field that holds them. */
const GENERAL = /(?:Reference|Ref|KeySelector|LabelSelector)$/;

function* leavesOf(node, schemas, path, field, above) {
  const reference = (node.$ref ?? node.allOf?.[0]?.$ref)?.split("/").at(-1);
  if (reference) {
    const name = reference.split(".").at(-1);
    if (name === "LabelSelector") yield { path, field, isSelector: true };
    else if (name !== "ObjectMeta" && !above.includes(name))
      yield* leavesOf(schemas[reference], schemas, path, GENERAL.test(name) ? field : name, [...above, name]);
  } else if (node.properties) {
    for (const [key, child] of Object.entries(node.properties))
      yield* leavesOf(child, schemas, [...path, key], `${field}.${key}`, above);
  } else if (node.items) yield* leavesOf(node.items, schemas, [...path, 0], field, above);
  else if (node.additionalProperties?.$ref ?? node.additionalProperties?.allOf)
    yield* leavesOf(node.additionalProperties, schemas, [...path, "key"], field, above);
  else if (node.type === "string") yield { path, field };
}
