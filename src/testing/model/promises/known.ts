import { NAMESPACES } from "../../../model/id.js";
import type { Violation } from "../evidence.js";
import { isDeletion } from "../fields.js";
import { isSelected } from "../scene.js";
import type { OwnWrite, RunView } from "./run-view.js";

/** Absence counts as evidence only for a kind and scope that was really listed. */
export function* known(view: RunView): Iterable<Violation> {
  for (const write of view.writes.filter((one) => isDeletion(one) && !one.cause)) {
    const { id, resource } = write;
    if (resource === NAMESPACES && !sawEveryKind(view, write))
      yield { check: "a Namespace is deleted although a kind could not be listed", detail: id };
    if (view.run.command !== "restore --prune") continue;
    if (!isSelected(id) && !write.before?.metadata.ownerReferences)
      yield { check: "an object is pruned that the set does not select", detail: id };
    if (isSelected(id) && view.evidence.backedUp.has(id))
      yield { check: "an object is pruned that the source had", detail: id };
  }
}

function sawEveryKind({ run }: RunView, { position }: OwnWrite): boolean {
  const lists = run.exchanges.slice(0, position).filter(({ request }) => request.verb === "list");
  const lastAnswers = new Map(lists.map(({ request, isAnswered }) => [request.resource ?? "", isAnswered]));
  const isNamespaced = (resource: string) => resource !== NAMESPACES && !resource.startsWith("customresource");
  return (
    !run.attempt.isApiDown && [...lastAnswers].every(([resource, isAnswered]) => isAnswered || !isNamespaced(resource))
  );
}
