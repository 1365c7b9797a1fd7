import { cloneJson, isMap, type JsonMap } from "../json/json.js";
import { getAt, listAt, type Path, textAt } from "../json/path.js";
import type { KubeObject } from "../model/object.js";
import { type KindRule, keptFromTarget, type Override } from "./rule.js";

const OWN_AUTHORITY = "the target's server has its own certificate";
const PRESERVE = "x-kubernetes-preserve-unknown-fields";

function ownAuthority(live: KubeObject | undefined, path: Path): Override[] {
  return keptFromTarget(live, OWN_AUTHORITY, [path]).map((override) => ({ ...override, isAuthority: true }));
}

export const crd: KindRule = {
  resources: ["customresourcedefinitions.apiextensions.k8s.io"],
  overrides(object, live) {
    const clientConfig = ["spec", "conversion", "webhook", "clientConfig"];
    const bundle = getAt(object, clientConfig) ? ownAuthority(live, [...clientConfig, "caBundle"]) : [];
    return [...bundle, ...(getAt(object, ["spec", "preserveUnknownFields"]) === true ? unpruned(object) : [])];
  },
};

/** `apiextensions.k8s.io/v1` refuses the flag, so each map in the schema says what the flag said for all. */
function unpruned(object: KubeObject): Override[] {
  const why = "spec.preserveUnknownFields is no longer accepted; the schema now keeps unknown fields";
  const schemas = listAt(object, "spec", "versions").map((version, index) => {
    const schema = cloneJson(getAt(version, ["schema", "openAPIV3Schema"]) ?? {}) as JsonMap;
    keepUnknownFields(Object.assign(schema, { type: "object" }), true);
    return { path: ["spec", "versions", index, "schema", "openAPIV3Schema"], value: schema, why };
  });
  return [{ path: ["spec", "preserveUnknownFields"], value: undefined, why }, ...schemas];
}

function keepUnknownFields(schema: unknown, isRoot = false): void {
  if (!isMap(schema)) return;
  if (schema.properties) schema.type ??= "object";
  if (schema.items) schema.type ??= "array";
  if (schema.type === "array") schema.items ??= {};
  const isOpen = schema.type === undefined ? !schema["x-kubernetes-int-or-string"] : schema.type === "object";
  if (isOpen && !isMap(schema.additionalProperties)) schema[PRESERVE] = true;
  for (const [key, property] of Object.entries(isMap(schema.properties) ? schema.properties : {})) {
    if (!(isRoot && key === "metadata")) keepUnknownFields(property);
  }
  keepUnknownFields(schema.items);
  keepUnknownFields(schema.additionalProperties);
}

export const apiService: KindRule = {
  resources: ["apiservices.apiregistration.k8s.io"],
  role: "aggregation",
  overrides: (object, live) =>
    getAt(object, ["spec", "insecureSkipTLSVerify"]) ? [] : ownAuthority(live, ["spec", "caBundle"]),
};

export const webhooks: KindRule = {
  resources: ["validating", "mutating"].map((sort) => `${sort}webhookconfigurations.admissionregistration.k8s.io`),
  role: "admission",
  overrides: (object, live) =>
    listAt(object, "webhooks").flatMap((webhook, index) => {
      const twin = listAt(live, "webhooks").find((other) => textAt(other, "name") === textAt(webhook, "name"));
      const path: Path = ["webhooks", index, "clientConfig", "caBundle"];
      const value = textAt(twin, "clientConfig", "caBundle");
      return value ? [{ path, value, why: OWN_AUTHORITY, isAuthority: true as const }] : [];
    }),
};

export const policyBindings: KindRule = {
  resources: ["validating", "mutating"].map((sort) => `${sort}admissionpolicybindings.admissionregistration.k8s.io`),
  role: "admission",
};
