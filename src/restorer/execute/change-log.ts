import { differences } from "../../compare/differences.js";
import { checkStored } from "../../compare/fidelity.js";
import { type JsonMap, sameJson } from "../../json/json.js";
import { formatPath, getAt, type Path } from "../../json/path.js";
import type { Override } from "../../kinds/rule.js";
import type { Change, Journal } from "../../model/events.js";
import { fieldManagersOf, isSameManager } from "../../model/field-ownership.js";
import type { FieldsEntry, KubeObject } from "../../model/object.js";
import type { Item, UidLink } from "../prepare/item.js";
import type { Draft } from "./draft.js";

/** Every way in which one object arrives other than it was archived. */
export class ChangeLog {
  readonly #byPath = new Map<string, string>();

  constructor(
    private readonly item: Item,
    private readonly journal: Journal,
  ) {}

  get all(): Change[] {
    return [...this.item.changes, ...[...this.#byPath].map(([path, why]) => ({ path, why }))];
  }

  overridden(wanted: KubeObject, overrides: readonly Override[]): void {
    for (const { path, value, why, comesBack } of overrides) {
      if (!comesBack && !sameJson(getAt(wanted, path), value)) this.#byPath.set(formatPath(path), why);
    }
  }

  stored(sent: JsonMap, answer: KubeObject, overrides: readonly Override[] = []): void {
    for (const { path, why } of checkStored(this.item, sent, answer, overrides, this.journal)) {
      this.#byPath.set(path, why);
    }
  }

  statusAdapted(wanted: KubeObject, status: JsonMap): void {
    for (const { path, from, to } of differences({ status: wanted.status }, { status })) {
      this.#byPath.set(formatPath(path), whyStatusDiffers(path, from, to));
    }
  }

  /** See `setOwnership` for why a manager may come back at another API version. */
  managed(archived: readonly FieldsEntry[], stored: KubeObject): void {
    const isMoved = (entry: FieldsEntry) =>
      archived.some((one) => isSameManager(one, entry)) &&
      !archived.some((one) => isSameManager(one, entry) && one.apiVersion === entry.apiVersion);
    if (!fieldManagersOf(stored).some(isMoved)) return;
    const why = `its field managers are entered at ${stored.apiVersion}, since the target could not convert it`;
    this.#byPath.set("metadata.managedFields", why);
  }

  linked({ wanted, unresolved }: Draft): void {
    for (const link of this.item.uidLinks) {
      if (unresolved.includes(link)) this.#lost(link);
      else if (!link.ownerKind && getAt(wanted, link.path) !== link.oldUid)
        this.#byPath.set(formatPath(link.path), `${link.label} has a new UID in the target`);
    }
  }

  #lost({ label, ownerKind, path }: UidLink): void {
    const { id } = this.item;
    const absent = `${label}, which is not in the target`;
    if (ownerKind) {
      this.journal.warn("owner-missing", `${id} is restored without its link to the owner ${absent}`, id);
      this.#byPath.set(formatPath(path.slice(0, -1)), `its owner ${label} is not in the target`);
    } else {
      this.journal.warn("stale-uid", `${id} keeps the old UID of ${absent}`, id);
    }
  }
}

/** `statusFor` only ever adds a condition, removes one, or rebases a generation. */
function whyStatusDiffers(path: Path, from: unknown, to: unknown): string {
  if (from === undefined) return "newer servers accept the final condition only beside this one";
  if (to === undefined && path.at(-1) !== "observedGeneration")
    return "only a controller in the target may say that it is ready";
  return "the target counts generations anew";
}
