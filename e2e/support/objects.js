// Works with whole objects, finding their paths through discovery.
import pMap from "p-map";
import { eventually } from "./eventually.js";
import { unique } from "./scratch.js";

const groupPath = (apiVersion) => (apiVersion.includes("/") ? `/apis/${apiVersion}` : `/api/${apiVersion}`);
const isCrd = ({ kind }) => kind === "CustomResourceDefinition";
const isFoundation = (object) => isCrd(object) || object.kind === "Namespace";

/** Undefined where the cluster does not serve the kind. */
export async function resourceOf(client, { apiVersion, kind }) {
  const resources = (await client.find(groupPath(apiVersion)))?.resources ?? [];
  const resource = resources.find((each) => each.kind === kind && !each.name.includes("/"));
  return resource && { ...resource, hasStatus: resources.some(({ name }) => name === `${resource.name}/status`) };
}

export async function pathOf(client, object) {
  const resource = await resourceOf(client, object);
  if (!resource) throw Object.assign(new Error(`${object.apiVersion} ${object.kind} is not served`), { status: 404 });
  const { name, namespace = "default" } = object.metadata;
  const scope = resource.namespaced ? `/namespaces/${namespace}` : "";
  return `${groupPath(object.apiVersion)}${scope}/${resource.name}/${encodeURIComponent(name)}`;
}

export async function applyOne(client, object, { fieldManager = "e2e", subresource = "" } = {}) {
  const path = (await pathOf(client, object)) + (subresource && `/${subresource}`);
  return client.patch(`${path}?fieldManager=${fieldManager}&force=true`, object, "apply");
}

/** Server-side apply: Namespaces and CRDs first, then the rest in the order given. Returns the live objects. */
export async function apply(client, objects, options) {
  if (!Array.isArray(objects)) return (await apply(client, [objects], options))[0];
  const live = new Map();
  const write = async (object) => live.set(object, await applyOne(client, object, options));
  await pMap(objects.filter(isFoundation), write, { concurrency: 4 });
  await untilServed(client, objects.filter(isCrd));
  for (const object of objects.filter((each) => !isFoundation(each))) await write(object);
  return objects.map((object) => live.get(object));
}

/** Waits for aggregated discovery, which is the last place where a new CRD shows. */
export async function untilServed(client, crds) {
  const wanted = crds.flatMap(({ spec }) =>
    spec.versions.filter(({ served }) => served).map(({ name }) => `${spec.group}/${name}/${spec.names.plural}`),
  );
  if (wanted.length === 0) return;
  await eventually(async () => {
    const served = await discover(client);
    const missing = wanted.filter((each) => !served.includes(each));
    if (missing.length > 0) throw new Error(`not served: ${missing.join(", ")}`);
  });
}

async function discover(client) {
  const types = ["v2", "v2beta1"].map((v) => `application/json;g=apidiscovery.k8s.io;v=${v};as=APIGroupDiscoveryList`);
  const { body } = await client.request("GET", "/apis", undefined, { accept: types.join(",") });
  return body.items.flatMap(({ metadata, versions }) =>
    versions.flatMap(({ version, resources = [] }) =>
      resources.map(({ resource }) => `${metadata.name}/${version}/${resource}`),
    ),
  );
}

/**
 * Resolves once the garbage collector has deleted a copy of `sample` whose owner does not exist. It learns of a new
 * CRD only every 30 s, and until then an object with a stale owner survives as well as a sound one.
 */
export async function awaitGarbageCollector(client, sample = { apiVersion: "v1", kind: "ConfigMap", metadata: {} }) {
  const owner = { apiVersion: "v1", kind: "Namespace", name: unique("gone"), uid: crypto.randomUUID() };
  const metadata = { name: unique("canary"), namespace: sample.metadata.namespace, ownerReferences: [owner] };
  const canary = { ...sample, metadata };
  await applyOne(client, canary);
  const path = await pathOf(client, canary);
  await eventually(async () => (await client.find(path)) === undefined, { timeout: 100_000 });
}
