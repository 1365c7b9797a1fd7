import { join } from "node:path";
import { eventually } from "./eventually.js";
import { scratch, unique } from "./scratch.js";

const RBAC = "rbac.authorization.k8s.io";

/** Writes a kubeconfig with one context per entry (`{ server, caFile, token }`); the first is current. */
export function writeKubeconfig(contexts) {
  const entries = Object.entries(contexts);
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": entries[0][0],
    clusters: entries.map(([name, { server, caFile }]) => ({
      name,
      cluster: { server, "certificate-authority": caFile },
    })),
    users: entries.map(([name, { token }]) => ({ name, user: { token } })),
    contexts: entries.map(([name]) => ({ name, context: { cluster: name, user: name } })),
  };
  return join(scratch({ kubeconfig: JSON.stringify(config, null, 2) }), "kubeconfig");
}

/** Makes a ServiceAccount that has `rules` in `namespace`, or everywhere without one, and returns its token. */
export async function createAccount(cluster, rules, namespace) {
  const name = unique("account");
  const home = namespace ?? "default";
  const kind = namespace ? "Role" : "ClusterRole";
  const base = { apiVersion: `${RBAC}/v1`, metadata: { name, namespace } };
  const subjects = [{ kind: "ServiceAccount", name, namespace: home }];
  await cluster.apply([
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: home } },
    { ...base, kind, rules },
    { ...base, kind: `${kind}Binding`, subjects, roleRef: { apiGroup: RBAC, kind, name } },
  ]);
  const rule = rules.find(({ resources }) => resources);
  if (rule) await untilAllowed(cluster, `system:serviceaccount:${home}:${name}`, rule, namespace);
  const { status } = await cluster.create(`/api/v1/namespaces/${home}/serviceaccounts/${name}/token`, { spec: {} });
  return status.token;
}

/** The authorizer reads roles from a cache that lags behind the write. */
function untilAllowed(cluster, user, { apiGroups, resources, verbs, resourceNames }, namespace) {
  const resourceAttributes = {
    namespace,
    group: apiGroups[0],
    resource: resources[0],
    verb: verbs[0],
    name: resourceNames?.[0],
  };
  const review = () =>
    cluster.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec: { user, resourceAttributes } });
  return eventually(async () => (await review()).status.allowed);
}
