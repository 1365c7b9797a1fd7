import { isEmpty, sameJson } from "../json/json.js";
import { getAt } from "../json/path.js";
import { claimsOn } from "../model/field-ownership.js";
import { formatId } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { annotation, type KindRule, keptFromTarget, label, leftToTarget } from "./rule.js";

const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

export const namespace: KindRule = {
  resources: ["namespaces"],
  overrides(object, live) {
    const path = ["spec", "finalizers"];
    if (live) return keptFromTarget(live, "only the namespace controller changes these", [path]);
    // Whoever sends it owns it, and a second write would have to undo that.
    const isServers = sameJson(getAt(object, path), ["kubernetes"]) && claimsOn(object, [path]).length === 0;
    return isServers ? [{ path, value: undefined, why: "the server adds it", comesBack: true }] : [];
  },
  isPlaceholder: ({ metadata }) =>
    SYSTEM_NAMESPACES.includes(metadata.name) &&
    isEmpty(metadata.annotations) &&
    Object.keys(metadata.labels ?? {}).length <= 1,
};

export const serviceAccount: KindRule = {
  resources: ["serviceaccounts"],
  placeholderName: "default",
  isPlaceholder: ({ metadata, secrets, imagePullSecrets, automountServiceAccountToken }) =>
    metadata.name === "default" &&
    [
      metadata.labels,
      metadata.annotations,
      metadata.ownerReferences,
      secrets,
      imagePullSecrets,
      automountServiceAccountToken,
    ].every(isEmpty),
};

function isToken(secret: KubeObject): boolean {
  return secret.type === "kubernetes.io/service-account-token";
}

export const tokenSecret: KindRule = {
  resources: ["secrets"],
  requires(secret) {
    const name = secret.metadata.annotations?.["kubernetes.io/service-account.name"];
    return isToken(secret) && name
      ? [formatId({ resource: "serviceaccounts", namespace: secret.metadata.namespace, name })]
      : [];
  },
  overrides: (secret, live) =>
    isToken(secret)
      ? leftToTarget(live, "the target issues the token; the source's is worthless there", [
          annotation("kubernetes.io/service-account.uid"),
          label("kubernetes.io/legacy-token-last-used"),
          label("kubernetes.io/legacy-token-invalid-since"),
          ["data", "token"],
          ["data", "ca.crt"],
          ["data", "namespace"],
        ])
      : [],
};

export const aggregatedClusterRole: KindRule = {
  resources: ["clusterroles.rbac.authorization.k8s.io"],
  overrides: (role, live) =>
    role.aggregationRule ? leftToTarget(live, "the target gathers the rules of an aggregated role", [["rules"]]) : [],
};
