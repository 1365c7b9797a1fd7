import type { JsonMap } from "../json/json.js";
import { guessPlural } from "../model/builtin-types.js";
import type { KubeObject, Metadata, OwnerReference } from "../model/object.js";

export const GROUP = "example.test";

/** Fields that go into an object. Its `metadata` is merged with the name. */
export type Extra = JsonMap & { metadata?: Partial<Metadata> };

/** `path` is `name` or `namespace/name`. */
export function object(apiVersion: string, kind: string, path: string, extra: Extra = {}): KubeObject {
  const [name = "", namespace] = path.split("/").reverse();
  return { apiVersion, kind, ...extra, metadata: { name, ...(namespace && { namespace }), ...extra.metadata } };
}

export function namespace(name: string, extra?: Extra): KubeObject {
  return object("v1", "Namespace", name, extra);
}

export function configMap(path: string, data: Record<string, string> = {}, extra?: Extra): KubeObject {
  return object("v1", "ConfigMap", path, { data, ...extra });
}

/** Takes the values as plain text. */
export function secret(path: string, values: Record<string, string> = {}, extra?: Extra): KubeObject {
  const data = Object.fromEntries(Object.entries(values).map(([key, text]) => [key, btoa(text)]));
  return object("v1", "Secret", path, { data, ...extra });
}

const POD = { containers: [{ name: "main", image: "registry.example.test/main" }] };

export function cronJob(path: string, spec: JsonMap = {}, extra?: Extra): KubeObject {
  const jobTemplate = { spec: { template: { spec: { ...POD, restartPolicy: "Never" } } } };
  return object("batch/v1", "CronJob", path, { spec: { schedule: "0 0 1 1 *", jobTemplate, ...spec }, ...extra });
}

export function deployment(path: string, spec: JsonMap = {}, extra?: Extra): KubeObject {
  const labels = { app: path.replace("/", ".") };
  const pods = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: POD } };
  return object("apps/v1", "Deployment", path, { spec: { ...pods, ...spec }, ...extra });
}

/** A namespaced kind at `v1`, with a status subresource, that takes any fields. */
export function crd(kind: string, group = GROUP, extra?: Extra): KubeObject {
  const plural = guessPlural(kind);
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const versions = [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }];
  const spec = { group, scope: "Namespaced", names: { kind, plural }, versions };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${group}`, { spec, ...extra });
}

/** An object of `crd("Widget")`. */
export function widget(path: string, spec: JsonMap = {}, extra?: Extra): KubeObject {
  return object(`${GROUP}/v1`, "Widget", path, { spec, ...extra });
}

/** Takes the owners as stored, with their UIDs. */
export function ownedBy(...owners: KubeObject[]): { metadata: { ownerReferences: OwnerReference[] } } {
  const ownerReferences = owners.map(({ apiVersion, kind, metadata: { name, uid = "" } }) => ({
    apiVersion,
    kind,
    name,
    uid,
  }));
  return { metadata: { ownerReferences } };
}
