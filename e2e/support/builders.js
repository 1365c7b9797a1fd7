// @ts-check
import { unique } from "./scratch.js";

/**
 * @typedef {{ name: string, namespace?: string, uid?: string }} Metadata
 * @typedef {{ apiVersion: string, kind: string, metadata: Metadata }} KubeObject
 * @typedef {Record<string, unknown>} Fields Top-level fields, and labels, annotations, finalizers or ownerReferences.
 * @typedef {(namespace: string, name: string, fields?: Fields) => KubeObject} Builder
 */

export const SCENE_OWNER = "scene.example.test/owner";

/** @type {(apiVersion: string, kind: string, namespace: string | undefined, name: string, fields?: Fields) => KubeObject} */
export function make(apiVersion, kind, namespace, name, fields = {}) {
  const { labels, annotations, finalizers, ownerReferences, ...rest } = fields;
  const given = Object.entries({ namespace, labels, annotations, finalizers, ownerReferences });
  return { apiVersion, kind, metadata: { name, ...Object.fromEntries(given.filter(([, value]) => value)) }, ...rest };
}

/** @type {Builder} */
export const configMap = (...args) => make("v1", "ConfigMap", ...args);
/** @type {Builder} */
export const secret = (...args) => make("v1", "Secret", ...args);
/** @type {(name: string, fields?: Fields) => KubeObject} */
export const namespaceNamed = (name, fields) => make("v1", "Namespace", undefined, name, fields);

/**
 * `fields` may also have `replicas`, and `pod` for keys of the Pod's spec.
 * @type {(kind: string, ...rest: Parameters<Builder>) => KubeObject}
 */
export function workload(kind, namespace, name, { replicas = 1, pod, ...fields } = {}) {
  const labels = { app: name };
  const containers = [{ name: "main", image: "example.test/main" }];
  const template = { metadata: { labels }, spec: Object.assign({ containers }, pod) };
  const spec = { replicas, selector: { matchLabels: labels }, template };
  return make("apps/v1", kind, namespace, name, { spec, ...fields });
}

/** @type {Builder} */
export const deployment = (...args) => workload("Deployment", ...args);

/** Fields that link to an owner that exists. @param {KubeObject} owner */
export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});

/** Fields that `loadScene` turns into links, for owners that have no UID yet. @param {KubeObject[]} owners */
export function ownedInScene(...owners) {
  const names = owners.map(({ apiVersion, kind, metadata }) => `${apiVersion},${kind},${metadata.name}`);
  return { annotations: { [SCENE_OWNER]: names.join(";") } };
}

/** The builders for one namespace, which does not exist yet, and one API group. No other test uses either. */
export function scope(prefix = "t", group = `${unique(prefix)}.example.test`) {
  const namespace = unique(prefix);
  return {
    namespace,
    group,
    home: namespaceNamed(namespace),
    /** @type {(apiVersion: string, kind: string, name: string, fields?: Fields) => KubeObject} */
    make: (apiVersion, kind, name, fields) => make(apiVersion, kind, namespace, name, fields),
    /** @type {(name: string, fields?: Fields) => KubeObject} */
    configMap: (name, fields) => configMap(namespace, name, { data: { name }, ...fields }),
    /** @type {(kind: string, name: string, fields?: Fields) => KubeObject} */
    custom: (kind, name, fields) => make(`${group}/v1`, kind, namespace, name, fields),
    /** @type {(resource: string, name: string) => string} */
    id: (resource, name) => `${resource}/${namespace}/${name}`,
    /** A set's spec that takes these resources from the namespace. @param {string[]} resources */
    select: (...resources) => ({ include: [{ resources, namespaces: [namespace] }] }),
  };
}
