import { readEach } from "../../collector/read-each.js";
import type { Address } from "../../model/cluster.js";
import { unique } from "../../model/collections.js";
import { Failure } from "../../model/failure.js";
import { namespaceId, parseId } from "../../model/id.js";
import { formatList } from "../../model/words.js";
import type { ExecutionContext } from "../execute/context.js";
import { asOldHistory } from "../plan/history.js";
import type { Step } from "../plan/step.js";
import { ownerIdsOf } from "../prepare/item.js";

/** Fails each object that was written and is gone again, or is about to go with its Namespace or its owners. */
export async function checkPresence(context: ExecutionContext): Promise<void> {
  const { cluster, discovery, plan, items, ledger, journal } = context;
  const isWritten = (step: Step) =>
    !step.item.isStandIn && ["created", "updated"].includes(ledger.resultOf(step)?.outcome ?? "");
  const written = [...plan.steps.values()].filter(isWritten);
  const ownersOf = ({ item }: Step) => ownerIdsOf(item).filter((id) => ledger.uidOf(id));
  const names = new Set<string>();
  for (const { item } of written) if (item.namespace) names.add(item.namespace);
  const namespaces = [...names].map(namespaceId);
  const related = unique([...namespaces, ...written.flatMap(ownersOf)]).flatMap((id): Address | [] => {
    const step = plan.steps.get(id);
    const identity = parseId(id);
    const version = discovery.types.get(identity.resource)?.versions[0].name ?? step?.item.version;
    return !version || (step && isWritten(step)) ? [] : { ...identity, version };
  });

  const present = new Set<string>();
  const addresses = written.map(({ item }): Address => item).concat(related);
  const refusals = await readEach(
    cluster,
    addresses,
    (id, { view: { metadata } }) => {
      if (!metadata.deletionTimestamp && (ledger.uidOf(id) ?? metadata.uid) === metadata.uid) present.add(id);
    },
    { metadataOnly: true },
  );
  const isGone = (id: string) => !present.has(id) && (refusals.get(id)?.status ?? 404) === 404;
  const goneNamespaces = new Set(namespaces.filter(isGone).map((id) => parseId(id).name));
  const lossOf = (step: Step) => {
    if (isGone(step.item.id)) return "it was deleted from the target after it was written";
    if (goneNamespaces.has(step.item.namespace ?? "")) return "its Namespace is being deleted";
    const owners = ownersOf(step);
    return owners.length > 0 && owners.every(isGone)
      ? `it goes with its owner ${formatList(owners)}, which was deleted`
      : undefined;
  };

  for (const step of written) {
    const { id } = step.item;
    const refusal = refusals.get(id);
    const loss = lossOf(step);
    // A user who may only create cannot see more by running it again.
    if (refusal && !loss)
      journal.warn(
        refusal.status === 403 ? "check-forbidden" : "not-checked",
        `${id} cannot be read back: ${refusal.message}`,
        id,
      );
    if (!loss) continue;
    const expired = isGone(id) && asOldHistory(step.item, items);
    ledger.settle(step, expired || { type: "refused", failure: new Failure(loss) });
    if (!expired) journal.warn("missing-after-restore", `${id} was restored, but ${loss}`, id);
  }
}
