import { contentOf } from "../../compare/content.js";
import { hasStatus } from "../../model/cluster.js";
import { parseId } from "../../model/id.js";
import { conditionOf, type KubeObject } from "../../model/object.js";
import type { ControlPlane } from "../control-plane.js";
import { ownedBy } from "../objects.js";
import { isHeld } from "./fields.js";
import { type Meddling, WIDGETS } from "./history.js";
import { add, build, HOLD_FIELDS, possibleOwners } from "./scene.js";

export const MEDDLER = "meddler";

/** Changes one object as another client would. Every value that it writes is new, so a lost one shows. */
export function meddle(cluster: ControlPlane, id: string, act: Meddling["act"]): void {
  try {
    change(cluster, id, act, `meddled-${cluster.log.length}`);
  } catch (error) {
    // The server refuses the meddler too, as in a Namespace that is being deleted.
    if (!hasStatus(error, 403, 404)) throw error;
  }
}

function change(cluster: ControlPlane, id: string, act: Meddling["act"], value: string): void {
  if (!cluster.read(id)) add(cluster, id, build(id, value), MEDDLER);
  else if (act === "edit") cluster.edit(id, withoutStatus(build(id, value)), MEDDLER);
  else if (act === "annotate") cluster.edit(id, { metadata: { annotations: { note: value } } }, MEDDLER);
  else if (act === "status") cluster.edit(id, id.startsWith(WIDGETS) ? { status: { value } } : {}, MEDDLER);
  else if (act === "delete") cluster.remove(id, MEDDLER);
  else if (act === "re-create") recreate(cluster, id, build(id, value));
  else if (act === "copy") recreate(cluster, id, contentOf(cluster.read(id) as KubeObject));

  const hold = HOLD_FIELDS[parseId(id).resource];
  if (act === "unpause" && hold) cluster.edit(id, { spec: { [hold.key]: hold.live } }, MEDDLER);
  if (act === "protect") cluster.edit(id, { metadata: { labels: { protected: "yes" } } }, MEDDLER);
  if (act === "adopt") cluster.edit(id, ownedBy(...possibleOwners(cluster, id).slice(-1)), MEDDLER);
}

function withoutStatus({ status: _status, ...rest }: KubeObject): KubeObject {
  return rest as KubeObject;
}

function recreate(cluster: ControlPlane, id: string, body: KubeObject): void {
  cluster.remove(id, MEDDLER);
  if (cluster.read(id)) cluster.edit(id, { metadata: { finalizers: null } }, MEDDLER);
  if (!cluster.read(id)) add(cluster, id, body, MEDDLER);
}

/** Does what a gate waits for. */
export function markWidgetsReady(cluster: ControlPlane): void {
  const status = { conditions: [{ type: "Ready", status: "True" }] };
  for (const [id, widget] of cluster.api.storage.ofKind(WIDGETS)) {
    if (!isHeld(id, widget) && !conditionOf(widget, "Ready")) cluster.edit(id, { status }, "operator");
  }
}
