import { kindRule } from "../../kinds/index.js";
import { hasStatus, ignoring } from "../../model/cluster.js";
import { Failure } from "../../model/failure.js";
import { OWN_MANAGER } from "../../model/field-ownership.js";
import { parseId, splitResource } from "../../model/id.js";
import { apiVersionOf } from "../../model/object.js";
import type { Item } from "../prepare/item.js";
import type { ExecutionContext } from "./context.js";

/** Fails unless the target has the objects without which it would delete this one at once. */
export async function ensureRequired(
  { requires }: Item,
  { cluster, discovery, ledger }: Pick<ExecutionContext, "cluster" | "discovery" | "ledger">,
): Promise<void> {
  for (const id of requires) {
    const { resource, namespace = "", name } = parseId(id);
    const type = discovery.types.get(resource);
    if (!type || ledger.uidOf(id) !== undefined) continue;
    const address = { resource, namespace, name, version: type.versions[0].name };
    const isThere = await cluster.get(address).then(Boolean, ignoring(403));
    if (isThere !== false) continue;
    if (kindRule(resource).placeholderName !== name)
      throw new Failure(`the target would delete it at once, since it lacks ${id}`, { isPassing: true });
    // The target makes the same, but with many new namespaces that takes minutes.
    const apiVersion = apiVersionOf(splitResource(resource).group, address.version);
    await cluster
      .create(address, { apiVersion, kind: type.kind, metadata: { name, namespace } }, { manager: OWN_MANAGER })
      .catch((error) => {
        if (hasStatus(error, 403)) throw new Failure(`the target has not yet made ${id}`, { isPassing: true });
        ignoring(409)(error);
      });
  }
}
