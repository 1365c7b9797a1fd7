import { contentOf } from "../../compare/content.js";
import { reportDropped } from "../../compare/fidelity.js";
import { isEmpty } from "../../json/json.js";
import { getAt } from "../../json/path.js";
import { prunedPaths } from "../../kinds/schemas.js";
import { isBuiltin } from "../../model/builtin-types.js";
import { type Cluster, ignoring, UNREADABLE } from "../../model/cluster.js";
import { groupBy } from "../../model/collections.js";
import type { Journal } from "../../model/events.js";
import { CRDS, crdId, splitResource } from "../../model/id.js";
import { apiVersionOf } from "../../model/object.js";
import { type Schemas, schemaOfCrd, schemasIn } from "../../model/resource-type.js";
import { type Plan, type Step, writes } from "../plan/step.js";
import type { Item, Items } from "../prepare/item.js";

/** Names the fields that the target's schemas lack, where these may not be the source's. */
export async function checkFields(
  cluster: Cluster,
  plan: Pick<Plan, "steps">,
  items: Items,
  isOlderTarget: boolean,
  journal: Journal,
): Promise<void> {
  const written = [...plan.steps.values()].filter(writes);
  for (const steps of groupBy(written, ({ item }) => `${item.resource}/${item.version}`).values()) {
    const { item, serving } = steps[0] as Step;
    const crdAction = plan.steps.get(crdId(item.resource))?.action ?? "skip";
    const { crd } = serving;
    const custom = crd && crdAction === "skip" ? { root: schemaOfCrd(crd, item.version), named: {} } : undefined;
    const schemas =
      isOlderTarget && isBuiltin(item.resource) && item.resource !== CRDS
        ? await publishedSchemas(cluster, item)
        : custom;
    if (!schemas) continue;
    for (const step of steps) {
      const content = contentOf(items.read(step.item));
      const lost = prunedPaths(content, schemas.root, schemas.named).filter((path) => !isEmpty(getAt(content, path)));
      reportDropped(step.item.id, lost, journal);
    }
  }
}

export async function publishedSchemas(
  cluster: Cluster,
  { resource, version, type }: Item,
): Promise<Schemas | undefined> {
  const { group } = splitResource(resource);
  const named = await cluster.schemas(apiVersionOf(group, version)).catch(ignoring(...UNREADABLE));
  return schemasIn(named, { ...type, resource }, version);
}
