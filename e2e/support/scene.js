import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import pMap from "p-map";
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

const filesOf = (folders) => [folders].flat().flatMap((folder) => ["-R", "-f", sharedData("crds", folder)]);

// kubectl reads megabytes of YAML many times faster than we do under jest.
async function readCrds(cluster, folders) {
  const text = await cluster.kubectl("label", "--local", ...filesOf(folders), "unused-", "-o", "json");
  const withoutDescriptions = text.replace(/^( *"description": )".*"(,?)$/gm, '$1""$2');
  return JSON.parse(`[${withoutDescriptions.replace(/^}\n{/gm, "},{")}]`);
}

async function createCrds(cluster, crds) {
  const create = (one) => cluster.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", one);
  await pMap(crds, create, { concurrency: 4 });
  await untilServed(cluster, crds);
  return crds;
}

/**
 * Loads the CRDs below `folders` (absolute, or relative to the shared `crds`) and waits until they are served. Their
 * descriptions, which are most of their bytes and decide nothing, come only with `verbatim`.
 */
export async function loadCrds(cluster, folders, { verbatim = false } = {}) {
  if (!verbatim) return createCrds(cluster, await readCrds(cluster, folders));
  const applied = JSON.parse(
    await cluster.kubectl("apply", "--server-side", "--validate=false", ...filesOf(folders), "-o", "json"),
  );
  const crds = applied.items ?? [applied];
  await untilServed(cluster, crds);
  return crds;
}

/** The same kinds with schemas that accept anything, for a fraction of the server's time, where only their names matter. */
export async function loadKinds(cluster) {
  const crds = await readCrds(cluster, ".");
  for (const version of crds.flatMap(({ spec }) => spec.versions))
    Object.assign(version, { schema: OPEN_SCHEMA, selectableFields: undefined });
  return createCrds(cluster, crds);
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
