import { formatId } from "../../model/id.js";
import { isEmpty } from "../../model/json.js";
import type { KubeObject } from "../../model/object.js";
import { annotation, type KindRule, keptFromTarget, label, leftToTarget } from "./rule.js";

const SYSTEM_NAMESPACES = ["default", "kube-system", "kube-public", "kube-node-lease"];

export const namespace: KindRule = {
  resources: ["namespaces"],
  overrides: (_, live) => keptFromTarget(live, "only the namespace controller changes these", [["spec", "finalizers"]]),
  isPlaceholder: ({ metadata }) =>
    SYSTEM_NAMESPACES.includes(metadata.name) &&
    isEmpty(metadata.annotations) &&
    Object.keys(metadata.labels ?? {}).length <= 1,
};

export const serviceAccount: KindRule = {
  resources: ["serviceaccounts"],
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
