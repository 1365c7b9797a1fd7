import { groupBy, unique } from "../model/collections.js";
import { splitResource } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import type { Grant } from "./grants.js";

export interface Account {
  namespace: string;
  name: string;
}

const RBAC = "rbac.authorization.k8s.io";

/** A ClusterRole and a Role per namespace, with their bindings if there is an account. */
export function rolesFor(grants: readonly Grant[], name: string, account: Account | undefined): KubeObject[] {
  const byNamespace = [...groupBy(minimal(grants), ({ namespace }) => namespace ?? "")].sort(([a], [b]) =>
    a < b ? -1 : 1,
  );
  return byNamespace.flatMap(([namespace, here]) => {
    const kind = namespace ? "Role" : "ClusterRole";
    const common = { apiVersion: `${RBAC}/v1`, kind, metadata: namespace ? { name, namespace } : { name } };
    const role = { ...common, rules: rulesOf(here) };
    const binding = {
      ...common,
      kind: `${kind}Binding`,
      roleRef: { apiGroup: RBAC, kind, name },
      subjects: [{ kind: "ServiceAccount", ...account }],
    };
    return account ? [role, binding] : [role];
  });
}

/** Without the grants that another covers. */
function minimal(grants: readonly Grant[]): Grant[] {
  return grants.filter(
    (grant, index) =>
      !grants.some((other, at) => at !== index && covers(other, grant) && (at < index || !covers(grant, other))),
  );
}

function covers(wide: Grant, narrow: Grant): boolean {
  const [a, b] = [splitResource(wide.resource), splitResource(narrow.resource)];
  return (
    (a.group === "*" || a.group === b.group) &&
    (a.plural === "*" || a.plural === b.plural) &&
    (wide.namespace === undefined || wide.namespace === narrow.namespace) &&
    narrow.verbs.every((verb) => wide.verbs.includes(verb)) &&
    (wide.names === undefined || (narrow.names?.every((name) => wide.names?.includes(name)) ?? false))
  );
}

function rulesOf(grants: readonly Grant[]): object[] {
  const keyOf = ({ resource, verbs, names }: Grant) =>
    [splitResource(resource).group, verbs, names && resource].join(" ");
  const groups = [...groupBy(grants, keyOf)].sort(([a], [b]) => (a < b ? -1 : 1));
  return groups.map(([, same]) => {
    const { resource, verbs, names } = same[0] as Grant;
    const resourceNames = names && { resourceNames: unique(same.flatMap((grant) => grant.names ?? [])).sort() };
    const resources = unique(same.map((grant) => splitResource(grant.resource).plural)).sort();
    return { apiGroups: [splitResource(resource).group], resources, ...resourceNames, verbs };
  });
}
