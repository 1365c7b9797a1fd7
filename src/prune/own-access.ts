import type { Taken } from "../collector/harvest.js";
import { getAt, listAt, textAt } from "../json/path.js";
import { type Cluster, ignoring } from "../model/cluster.js";
import { reachable } from "../model/collections.js";
import { OWN_MANAGER } from "../model/field-ownership.js";
import { formatId, SECRETS } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { labelMatcher, labelText } from "../resourceset/label-selector.js";

const REVIEWS = { resource: "selfsubjectreviews.authentication.k8s.io", version: "v1" };
const RBAC = "rbac.authorization.k8s.io";
const CLUSTER_ROLES = `clusterroles.${RBAC}`;
const BINDINGS = [`rolebindings.${RBAC}`, `clusterrolebindings.${RBAC}`];

interface User {
  name: string;
  groups: unknown[];
}

/** Finds the objects that let this user work. Without them the run could not release its holds, nor be run again. */
export class OwnAccess {
  readonly #ids = new Set<string>();
  readonly #clusterRoles = new Map<string, KubeObject>();

  /** Where the user is not known, every binding may be theirs. */
  private constructor(private readonly user: User | undefined) {}

  static async of(cluster: Cluster): Promise<OwnAccess> {
    const review = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
    const answer = await cluster.create(REVIEWS, review, { manager: OWN_MANAGER }).catch(ignoring(403, 404));
    const info = getAt(answer?.object, ["status", "userInfo"]);
    const name = textAt(info, "username");
    return new OwnAccess(name === undefined ? undefined : { name, groups: listAt(info, "groups") });
  }

  notice({ id, type: { resource }, view }: Taken): void {
    const { namespace, name, annotations } = view.metadata;
    const isAccount = (account: string | undefined) => this.user?.name === accountName(namespace, account);
    if (resource === CLUSTER_ROLES) this.#clusterRoles.set(id, view);
    if (resource === "serviceaccounts" && isAccount(name)) this.#ids.add(id);
    if (resource === SECRETS && isAccount(annotations?.["kubernetes.io/service-account.name"])) this.#ids.add(id);
    if (!BINDINGS.includes(resource) || !listAt(view, "subjects").some((one) => this.#isUser(one, namespace))) return;
    const role = textAt(view, "roleRef", "name") ?? "";
    const isLocal = textAt(view, "roleRef", "kind") === "Role";
    this.#ids.add(id);
    this.#ids.add(
      formatId(
        isLocal ? { resource: `roles.${RBAC}`, namespace, name: role } : { resource: CLUSTER_ROLES, name: role },
      ),
    );
  }

  ids(): Set<string> {
    return reachable(this.#ids, (id) => {
      const selectors = listAt(this.#clusterRoles.get(id), "aggregationRule", "clusterRoleSelectors");
      return selectors.flatMap((selector) => {
        const matches = labelMatcher(labelText(selector ?? {}));
        return [...this.#clusterRoles].flatMap(([other, { metadata }]) => (matches(metadata.labels) ? other : []));
      });
    });
  }

  #isUser(subject: unknown, namespace: string | undefined): boolean {
    if (!this.user) return true;
    // The server lets this group do anything, whatever the bindings.
    if (this.user.groups.includes("system:masters")) return false;
    const name = textAt(subject, "name");
    if (textAt(subject, "kind") === "Group") return this.user.groups.includes(name);
    if (textAt(subject, "kind") === "User") return this.user.name === name;
    return this.user.name === accountName(textAt(subject, "namespace") || namespace, name);
  }
}

function accountName(namespace: string | undefined, name: string | undefined): string {
  return `system:serviceaccount:${namespace}:${name}`;
}
