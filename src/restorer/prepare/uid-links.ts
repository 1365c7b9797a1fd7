import type { Entry, ObjectTable } from "../../archive/archive.js";
import { isMap } from "../../json/json.js";
import { formatPath, type Path, startsWith, textAt } from "../../json/path.js";
import { type Found, findAll, parsePathPattern } from "../../json/path-pattern.js";
import { kindRule } from "../../kinds/index.js";
import type { Journal } from "../../model/events.js";
import { isLegalName } from "../../model/id.js";
import { groupOf, type KubeObject } from "../../model/object.js";
import type { TypeIndex } from "../../model/resource-type.js";
import type { RestoreRules } from "../../resourceset/restore-schema.js";
import { rulesFor } from "../../resourceset/selector.js";
import type { UidLink } from "./item.js";
import type { NamespaceMap } from "./namespace-map.js";

// The middle of a UUID: a search for its first digits would stop at every fourth character of base64.
const UUID_MIDDLE = /-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-/g;
/** From the last dash of a UID to the end of a key of managed fields that has it. */
const UID_TAIL_BYTES = 32;
const EVERY_VALUE = parsePathPattern("**");
const OWN_PLACES: Path[] = ["uid", "name", "ownerReferences"].map((key) => ["metadata", key]);

/** Finds where archived objects hold UIDs that the target will not know. */
export class UidLinkFinder {
  #index: Map<string, Entry> | undefined;

  constructor(
    private readonly objects: ObjectTable,
    private readonly types: TypeIndex,
    private readonly rules: RestoreRules,
    private readonly namespaces: NamespaceMap,
    private readonly journal: Journal,
  ) {}

  get #byUid(): Map<string, Entry> {
    if (this.#index) return this.#index;
    this.#index = new Map();
    for (const entry of this.objects.entries.values()) if (entry.uid) this.#index.set(entry.uid, entry);
    return this.#index;
  }

  /** `bytes` is the object's JSON, which is quicker to search than the object. */
  linksOf(entry: Entry, object: KubeObject, bytes: Buffer): UidLink[] {
    // Base64 has no dash, and is most of a Secret.
    const text = bytes.toString("latin1", 0, bytes.lastIndexOf("-") + UID_TAIL_BYTES);
    const owners = this.#owners(entry, object);
    const known = uuidsIn(text).filter((uid) => uid === entry.uid || this.#byUid.has(uid));
    // Each owner's UID is there once or twice by right: in the reference, and in the record of who manages that.
    const byRight = (uid: string) =>
      uid === entry.uid ? 1 : owners.some(({ oldUid }) => oldUid === uid) ? ownerMentions(text, uid) : 0;
    const hasMore = known.some(
      (uid) => known.length > 16 || known.filter((other) => other === uid).length > byRight(uid),
    );
    return hasMore ? [...owners, ...this.#copies(entry, object)] : owners;
  }

  #owners(entry: Entry, object: KubeObject): UidLink[] {
    return (object.metadata.ownerReferences ?? []).map(({ apiVersion, kind, name, uid, controller }, index) => {
      const type = this.types.ofGroupKind(groupOf(apiVersion), kind);
      const namespace = type?.namespaced ? entry.namespace : undefined;
      const isPossible = type && isLegalName(name) && type.namespaced === (namespace !== undefined);
      const target = isPossible ? this.namespaces.id({ resource: type.resource, namespace, name }) : undefined;
      const path = ["metadata", "ownerReferences", index, "uid"];
      const label = target ?? `${kind} ${name}`;
      return { target, label, oldUid: uid, path, ownerKind: type?.kind ?? kind, isController: controller };
    });
  }

  #copies(entry: Entry, object: KubeObject): UidLink[] {
    const rule = kindRule(entry.resource);
    const stated = rulesFor(this.rules.uids, entry.type, object);
    const foundBy = (rules: typeof stated) => rules.flatMap(({ path }) => findAll(object, parsePathPattern(path)));
    const declared = foundBy(stated.filter(({ keep }) => !keep));
    const kept = foundBy(stated.filter(({ keep }) => keep));
    const handled = [
      ...OWN_PLACES,
      ...[...kept, ...(rule.overrides?.(object, undefined) ?? [])].map(({ path }) => path),
    ];
    const links: UidLink[] = [];
    for (const found of findAll(object, EVERY_VALUE)) {
      const { path, value } = found;
      if (typeof value !== "string" || handled.some((prefix) => startsWith(path, prefix))) continue;
      if (path[0] === "status" && rule.resources.length > 0) continue;
      const other = this.#byUid.get(value);
      if (other && (isObjectReference(found, other) || declared.some((one) => startsWith(path, one.path)))) {
        const target = this.namespaces.id(other);
        links.push({ target, label: target, oldUid: value, path });
      } else {
        this.#warnOfCopies(entry, path, value);
      }
    }
    return links;
  }

  #warnOfCopies(entry: Entry, path: Path, text: string): void {
    // A provisioned volume is named after its first claim, and keeps that name.
    for (const uid of uuidsIn(text.replace(/pvc-[0-9a-f-]{36}/g, ""))) {
      const other = this.#byUid.get(uid);
      if (!other) continue;
      const message = `${entry.id} holds the old UID of ${other.id} at ${formatPath(path)}, and is restored with it`;
      this.journal.warn("stale-uid", `${message}; a \`uids\` rule would remap it`, entry.id);
    }
  }
}

function ownerMentions(text: string, uid: string): number {
  return text.split(`\\"uid\\":\\"${uid}\\"}":`).length;
}

function isObjectReference({ path, parent }: Found, other: Entry): boolean {
  return path.at(-1) === "uid" && isMap(parent) && textAt(parent, "name") === other.name;
}

function uuidsIn(text: string): string[] {
  const found: string[] = [];
  while (UUID_MIDDLE.test(text))
    found.push(text.slice(Math.max(UUID_MIDDLE.lastIndex - 24, 0), UUID_MIDDLE.lastIndex + 12));
  return found;
}
