import type { Collection } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { splitResource } from "../model/id.js";

export type Query = Record<string, string | number | undefined>;

export function apiPath(target: Collection & { name?: string }, query: Query = {}, subresource?: string): string {
  const { plural, group } = splitResource(target.resource);
  const segments = [
    ...(group ? ["apis", group] : ["api"]),
    target.version,
    ...(target.namespace ? ["namespaces", target.namespace] : []),
    plural,
    ...(target.name === undefined ? [] : [target.name]),
    ...(subresource ? [subresource] : []),
  ];
  const parameters = Object.entries(query).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${encodeURIComponent(value)}`,
  );
  return `/${segments.map(segment).join("/")}${parameters.length > 0 ? `?${parameters.join("&")}` : ""}`;
}

function segment(text: string): string {
  // The server decodes a path before it splits it, so escaping would not keep these to one segment.
  if (/^\.{0,2}$|\//.test(text)) throw new KubestowError("illegal-name", `"${text}" is not a legal name in Kubernetes`);
  return encodeURIComponent(text);
}
