// A Rancher installation of stand-ins: its kinds take any fields, and its Deployments run nothing.
import type { JsonMap } from "../json/json.js";
import type { KubeObject } from "../model/object.js";
import type { ControlPlane } from "../testing/control-plane.js";
import { crd, deployment, type Extra, namespace, object, secret } from "../testing/objects.js";

const CLUSTER_SCOPED = ["management.cattle.io/Cluster"];

/** `kind` is `group/Kind`, and `path` is `name` or `namespace/name`. Its CRD and Namespace come along. */
export function put(cluster: ControlPlane, kind: string, path: string, extra?: Extra): KubeObject {
  const [group = "", name = ""] = kind.split("/");
  const definition = crd(name, group);
  if (CLUSTER_SCOPED.includes(kind)) Object.assign(definition.spec as JsonMap, { scope: "Cluster" });
  if (!cluster.read(`customresourcedefinitions.apiextensions.k8s.io/${definition.metadata.name}`))
    cluster.put(definition);
  return putIn(cluster, object(`${group}/v1`, name, path, extra));
}

export function putIn(cluster: ControlPlane, one: KubeObject): KubeObject {
  const home = one.metadata.namespace;
  if (home && !cluster.read(`namespaces/${home}`)) cluster.put(namespace(home));
  return cluster.put(one);
}

export function putSecret(cluster: ControlPlane, path: string, extra?: Extra): string {
  putIn(cluster, secret(path, { value: "dummy" }, extra));
  return `secrets/${path}`;
}

export function installRancher(cluster: ControlPlane, extra?: Extra): void {
  put(cluster, "management.cattle.io/Cluster", "local");
  putIn(cluster, deployment("cattle-system/rancher", { replicas: 3 }, extra));
}
