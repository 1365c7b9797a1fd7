import { UsageError } from "./errors.js";
import type { KubeObject } from "./object.js";

/** What names an object on any cluster. `resource` is `<plural>[.<group>]`. */
export interface Identity {
  resource: string;
  namespace?: string | undefined;
  name: string;
}

export const NAMESPACES = "namespaces";
export const SECRETS = "secrets";
export const CRDS = "customresourcedefinitions.apiextensions.k8s.io";
export const API_SERVICES = "apiservices.apiregistration.k8s.io";

/** `<plural>[.<group>]/[<namespace>/]<name>` */
export function formatId({ resource, namespace, name }: Identity): string {
  // Joined, not concatenated: V8 would keep a concatenation as a tree of its parts, at three times the memory.
  return (namespace ? [resource, namespace, name] : [resource, name]).join("/");
}

export function parseId(id: string): Identity {
  const parts = id.split("/");
  const [resource, second, third] = parts;
  if (!resource || !second || third === "" || parts.length > 3) {
    throw new UsageError("invalid-id", `"${id}" is not an object ID`, {
      hint: "write <plural>[.<group>]/[<namespace>/]<name>, such as secrets/shop/db",
    });
  }
  return third === undefined ? { resource, name: second } : { resource, namespace: second, name: third };
}

export function identityOf(resource: string, object: KubeObject): Identity {
  return { resource, namespace: object.metadata.namespace || undefined, name: object.metadata.name };
}

export function idOf(resource: string, object: KubeObject): string {
  return formatId(identityOf(resource, object));
}

export function namespaceId(name: string): string {
  return formatId({ resource: NAMESPACES, name });
}

export function crdId(resource: string): string {
  return formatId({ resource: CRDS, name: resource });
}

export function splitResource(resource: string): { plural: string; group: string } {
  const dot = resource.indexOf(".");
  return dot < 0 ? { plural: resource, group: "" } : { plural: resource.slice(0, dot), group: resource.slice(dot + 1) };
}

export function joinResource(plural: string, group: string): string {
  return group ? `${plural}.${group}` : plural;
}

/** Kubernetes' own rule for a name: it must stay one segment of a URL's path. */
export function isLegalName(name: unknown): name is string {
  return typeof name === "string" && name !== "" && name !== "." && name !== ".." && !/[/%]|\p{Surrogate}/u.test(name);
}

export function isLegalNamespace(name: unknown): name is string {
  return typeof name === "string" && /^[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?$/.test(name);
}
