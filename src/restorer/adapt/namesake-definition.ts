// Flux would apply the source's definition of an object to the target's own of that name.
import type { Entry } from "../../archive/archive.js";
import { isHelmRecord } from "../../kinds/helm-record.js";
import { reachable } from "../../model/collections.js";
import { UsageError } from "../../model/errors.js";
import { formatList } from "../../model/words.js";
import { loadManagers, managersOf } from "../../resourceset/managers.js";
import { graphOf } from "../../selection/choose.js";
import type { Adaptation } from "./adaptation.js";

/**
 * The target keeps its own managers of `namesake`, up the chain, with what they use and what else they apply.
 * Fails for one that the target lacks: without it, whatever else it applies would have no manager.
 */
export async function keepDefinition(adaptation: Adaptation, namesake: Entry): Promise<void> {
  const { archive, items, target, namespaces } = adaptation;
  const { objects } = archive;
  const { managers } = await loadManagers();
  const managing = (entry: Entry) =>
    managersOf(objects.read(entry), managers).flatMap(({ id }) => objects.entries.get(id) ?? []);
  const chain = [...reachable(managing(namesake), managing)];
  if (chain.length === 0) return;
  const itemOf = (entry: Entry) => {
    const item = items.byId.get(namespaces.id(entry));
    return item?.skip ? undefined : item;
  };
  const lacking = chain.flatMap((entry) => itemOf(entry)?.id ?? []).filter((id) => !target.has(id));
  if (lacking.length > 0) {
    const message = `the target has its own ${namespaces.id(namesake)}, which ${formatList(lacking)} would overwrite`;
    throw new UsageError("name-taken", message, { hint: "name those in a skip rule too" });
  }

  const reason = `It defines ${namesake.id}, and the target has its own of that name`;
  const nodes = (await graphOf(archive, objects.entries.values())).link();
  const used = chain.flatMap(({ id }) => nodes.get(id)?.uses ?? []).map(({ member }) => objects.entries.get(member.id));
  // What a manager only waits for has a job of its own.
  const inputs = used.flatMap((entry) =>
    entry && !managers.some((one) => one.resource === entry.resource) ? entry : [],
  );
  // The target's managers would set these back. What stands for something real must have its latest state, though.
  const applied = [...objects.entries.values()].filter(
    (entry) => itemOf(entry)?.sort?.sort !== "handle" && managing(entry).some((one) => chain.includes(one)),
  );
  for (const entry of [...chain, ...inputs, ...applied]) {
    const item = itemOf(entry);
    if (!item) continue;
    // A higher revision would become the current one, and the next upgrade would delete what it lists.
    const isSkipped = chain.includes(entry) || isHelmRecord(entry.resource, objects.read(entry));
    items.revise(item, isSkipped ? { skip: reason } : { keepExisting: reason });
  }
}
