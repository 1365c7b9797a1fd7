import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { SCENE_OWNER } from "./builders.js";
import { applyOne, resourceOf, untilServed } from "./objects.js";
import { sharedData } from "./paths.js";

const EXPECT = "scene.example.test/expect";
const OPEN_SCHEMA = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };

export const isExcluded = (object) => object.metadata.annotations?.[EXPECT] === "excluded";

/** The objects in a YAML file, or in all those below a folder. */
export function readObjects(path) {
  if (statSync(path).isDirectory()) {
    const files = readdirSync(path, { recursive: true }).filter((name) => /\.ya?ml$/.test(name));
    return files.sort().flatMap((name) => readObjects(join(path, name)));
  }
  return parseAllDocuments(readFileSync(path, "utf8"), { merge: true }).flatMap((document) => {
    if (document.errors.length > 0) throw new Error(`${path}: ${document.errors[0].message}`);
    return document.toJS({ maxAliasCount: -1 }) ?? [];
  });
}

/** Applies the CRDs below `folders` (absolute, or relative to the shared `crds`) and waits until they are served. */
export async function loadCrds(cluster, folders) {
  const files = [folders].flat().flatMap((folder) => ["-f", sharedData("crds", folder)]);
  // kubectl reads megabytes of YAML many times faster than we do under jest, and keeps bounds such as 2^63-1.
  const output = await cluster.kubectl("apply", "--server-side", "--validate=false", "-R", ...files, "-o", "json");
  const applied = JSON.parse(output);
  const crds = applied.items ?? [applied];
  await untilServed(cluster, crds);
  return crds;
}

/** The same kinds with schemas that accept anything, for a tenth of the server's time, where only their names matter. */
export async function loadKinds(cluster) {
  const args = ["label", "--local", "-R", "-f", sharedData("crds"), "unused-", "-o", "json"];
  const crds = JSON.parse(`[${(await cluster.kubectl(...args)).replace(/^}\n{/gm, "},{")}]`);
  for (const version of crds.flatMap(({ spec }) => spec.versions))
    Object.assign(version, { schema: OPEN_SCHEMA, selectableFields: undefined });
  await cluster.apply(crds, { fieldManager: "kubectl" });
}

/** Applies objects (or a YAML file), writes their status, and links their annotated owners. Returns them live. */
export async function loadScene(cluster, scene) {
  const objects = typeof scene === "string" ? readObjects(scene) : scene;
  await cluster.apply(objects);
  for (const object of objects) {
    if (object.status && (await resourceOf(cluster, object)).hasStatus) {
      await applyOne(cluster, object, { subresource: "status" });
    }
    await linkOwners(cluster, object);
  }
  return Promise.all(objects.map(cluster.read));
}

async function linkOwners(cluster, object) {
  const { annotations, namespace } = object.metadata;
  if (!annotations?.[SCENE_OWNER]) return;
  const ownerReferences = [];
  for (const owner of annotations[SCENE_OWNER].split(";")) {
    const [apiVersion, kind, name] = owner.trim().split(",");
    const live = await cluster.get(await cluster.pathOf({ apiVersion, kind, metadata: { name, namespace } }));
    ownerReferences.push({ apiVersion, kind, name, uid: live.metadata.uid });
  }
  await cluster.patch(await cluster.pathOf(object), { metadata: { ownerReferences } });
}

/** A CRD that accepts any content and has a status subresource. `spec` overrides keys of its spec. */
export function crd(group, kind, spec = {}) {
  const plural = spec.names?.plural ?? `${kind.toLowerCase()}s`;
  const versions = [{ name: "v1", served: true, storage: true, schema: OPEN_SCHEMA, subresources: { status: {} } }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: { group, scope: "Namespaced", versions, ...spec, names: { kind, plural, ...spec.names } },
  };
}
