import { formatPath, getAt, listAt, type Path, setAt } from "../../json/path.js";
import type { Change } from "../../model/events.js";
import { NAMESPACES } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";

/** The server adds these when it is asked to delete. One that stayed would decide how the next deletion goes. */
const ADDED_FINALIZERS = ["foregroundDeletion", "orphan", "customresourcecleanup.apiextensions.k8s.io"];

/** Makes an object that was being deleted into one that is not. */
export function removeDeletionMarks(resource: string, object: KubeObject): Change[] {
  if (!object.metadata.deletionTimestamp) return [];
  const finalizers = listAt(object, "metadata", "finalizers");
  const kept = finalizers.filter((one) => !ADDED_FINALIZERS.includes(String(one)));
  const edits: [Path, unknown][] = [
    [["metadata", "deletionTimestamp"], undefined],
    [["metadata", "deletionGracePeriodSeconds"], undefined],
  ];
  if (kept.length < finalizers.length) edits.push([["metadata", "finalizers"], kept.length > 0 ? kept : undefined]);
  // Its controller would take "Terminating" or "Deleting" there for the state of the new object.
  if (resource === NAMESPACES || /^(?:terminat|delet)/i.test(String(getAt(object, ["status", "phase"]))))
    edits.push([["status", "phase"], undefined]);
  const due = edits.filter(([path]) => getAt(object, path) !== undefined);
  for (const [path, value] of due) setAt(object, path, value);
  return due.map(([path]) => ({
    path: formatPath(path),
    why: "it was being deleted, and --include-deleting brings it back",
  }));
}
