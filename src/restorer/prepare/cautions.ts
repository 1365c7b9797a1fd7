import { isHelmRecord } from "../../kinds/helm-record.js";
import type { Change, Journal } from "../../model/events.js";
import type { KubeObject } from "../../model/object.js";
import type { Managers } from "../../resourceset/builtin-schemas.js";
import { managersOf } from "../../resourceset/managers.js";
import { firstMatch } from "../../resourceset/selector.js";
import type { Item } from "./item.js";

/** Warns where a patch or a mapping will be undone, or will do more than it seems to. */
export function warnOfRewrite(
  item: Item,
  object: KubeObject,
  changes: readonly Change[],
  known: Managers,
  journal: Journal,
) {
  for (const { id, manager } of managersOf(object, known.managers)) {
    journal.warn("rewrite-reverted", `${item.id} is rewritten, but ${id} manages it: ${manager.reverts}`, item.id);
  }
  if (item.mapped && isHelmRecord(item.resource, object) && object.metadata.labels?.status === "deployed") {
    const next = "`helm upgrade` renders the chart anew, so give it the new values";
    journal.warn("rewrite-reverted", `the objects of the Helm release in ${item.id} are rewritten: ${next}`, item.id);
  }
  const caution = changes.some(({ path }) => path.startsWith("spec.")) && firstMatch(known.rollouts, item.type, object);
  if (caution) journal.warn("rewrite-replaces-nodes", `${item.id} is rewritten: ${caution.why}`, item.id);
}
