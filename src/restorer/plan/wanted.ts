import { contentOf } from "../../compare/content.js";
import { withOverrides } from "../../compare/same-object.js";
import { isEmpty, isMap, type JsonMap } from "../../json/json.js";
import { getAt, type Path, setAt } from "../../json/path.js";
import type { Override } from "../../kinds/rule.js";
import { fieldManagersOf } from "../../model/field-ownership.js";
import type { KubeObject } from "../../model/object.js";
import type { UidLink } from "../prepare/item.js";

/**
 * Gives the object's links their UIDs in the target, in place, and returns the links that have none. Such an owner
 * reference is removed, since the garbage collector would delete the object for it.
 */
export function relink(
  object: KubeObject,
  links: readonly UidLink[],
  uidOf: (id: string) => string | undefined,
): UidLink[] {
  const unresolved: UidLink[] = [];
  for (const link of links) {
    const uid = link.target === undefined ? undefined : uidOf(link.target);
    if (uid === undefined) unresolved.push(link);
    else if (link.ownerKind || getAt(object, link.path) === link.oldUid) setAt(object, link.path, uid);
    if (!link.ownerKind) continue;
    setAt(object, [...link.path.slice(0, -1), "kind"], link.ownerKind);
    moveOwnership(object, link.oldUid, uid);
  }
  const dropped = new Set(unresolved.filter(({ ownerKind }) => ownerKind).map(({ path }) => path[2]));
  if (dropped.size > 0)
    object.metadata.ownerReferences = (object.metadata.ownerReferences ?? []).filter((_, index) => !dropped.has(index));
  return unresolved;
}

/** The fields of the body that `relink` may change. */
export function linkedFields(links: readonly UidLink[]): Path[] {
  const copies = links.filter(({ ownerKind, path }) => !ownerKind && path[0] !== "status").map(({ path }) => path);
  return links.some(({ ownerKind }) => ownerKind) ? [["metadata", "ownerReferences"], ...copies] : copies;
}

/** A field manager owns an owner reference by its UID. */
function moveOwnership(object: KubeObject, oldUid: string, uid: string | undefined): void {
  if (uid === oldUid) return;
  const keyFor = (one: string) => `k:{"uid":"${one}"}`;
  for (const { fieldsV1 } of fieldManagersOf(object)) {
    const references = getAt(fieldsV1, ["f:metadata", "f:ownerReferences"]);
    if (!isMap(references) || !references[keyFor(oldUid)]) continue;
    if (uid !== undefined) references[keyFor(uid)] = references[keyFor(oldUid)];
    delete references[keyFor(oldUid)];
  }
}

/** What to send, apart from the status. */
export function bodyOf(wanted: KubeObject, overrides: readonly Override[], status: JsonMap | undefined): KubeObject {
  const body = contentOf(withOverrides(wanted, overrides));
  return isEmpty(status) ? body : { ...body, status };
}
