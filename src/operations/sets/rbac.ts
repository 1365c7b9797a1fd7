import { Snapshot } from "../../collector/snapshot.js";
import { KubestowError, UsageError } from "../../model/errors.js";
import { Journal } from "../../model/events.js";
import { isLegalName, isLegalNamespace } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import type { ResourceType } from "../../model/resource-type.js";
import { grantsForBackup, grantsForPreserve } from "../../rbac/grants.js";
import { KindResolver } from "../../rbac/kinds.js";
import { type Account, rolesFor } from "../../rbac/roles.js";
import { loadKubernetesRules } from "../../resourceset/kubernetes-rules.js";
import { loadManagers } from "../../resourceset/managers.js";
import { prepareGathering, type SelectionOptions } from "../gather.js";
import { withCluster } from "../options.js";
import type { Report } from "../report.js";

export interface RbacOptions extends SelectionOptions {
  /** The roles' name. Default: `kubestow-<set>`. */
  name?: string | undefined;
  /** `namespace:name`: add the bindings for this account. */
  serviceAccount?: string | undefined;
  /** The roles for `preserve` instead of those for a backup. */
  preserve?: boolean | undefined;
  /** Never ask a cluster which kinds a glob stands for. */
  offline?: boolean | undefined;
}

/** The least roles under which a backup with this set is complete. */
export async function setRbac(options: RbacOptions): Promise<Report & { objects: KubeObject[] }> {
  const journal = new Journal(options.onEvent);
  const gathering = await prepareGathering(options, journal);
  const name = options.name ?? `kubestow-${gathering.set.name.toLowerCase()}${options.preserve ? "-preserve" : ""}`;
  if (!isLegalName(name)) throw new UsageError("usage", `"${name}" cannot be the name of a role`);
  const account = parseAccount(options.serviceAccount);
  const [kubernetes, { managers }] = await Promise.all([loadKubernetesRules(), loadManagers()]);
  const grantsWith = (kinds: KindResolver) =>
    options.preserve
      ? grantsForPreserve(gathering.set, managers, kinds)
      : grantsForBackup(gathering, kubernetes, kinds);

  let kinds = new KindResolver(gathering.set, undefined);
  let grants = grantsWith(kinds);
  const served = kinds.hasGuessed && !options.offline ? await servedTypes(options) : undefined;
  if (served) {
    kinds = new KindResolver(gathering.set, served);
    grants = grantsWith(kinds);
  }
  for (const message of kinds.widenings) journal.warn("grant-widened", message);
  for (const message of kinds.doubts) journal.warn("grant-uncertain", message);
  return { result: "complete", objects: rolesFor(grants, name, account), warnings: journal.warnings };
}

function parseAccount(text: string | undefined): Account | undefined {
  if (text === undefined) return undefined;
  const [namespace, name, ...rest] = text.split(/[:/]/);
  if (isLegalNamespace(namespace) && isLegalName(name) && rest.length === 0) return { namespace, name };
  throw new UsageError("usage", `"${text}" is not a service account`, { hint: "write NAMESPACE:NAME" });
}

/** `undefined` where no cluster was named and none is at hand. */
async function servedTypes(options: RbacOptions): Promise<ResourceType[] | undefined> {
  try {
    return await withCluster(options, async (cluster) => (await Snapshot.open(cluster, new Journal())).types.all);
  } catch (error) {
    if (!(error instanceof KubestowError) || options.kubeconfig || options.context || options.signal?.aborted)
      throw error;
    return undefined;
  }
}
