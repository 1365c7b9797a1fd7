import { createHash } from "node:crypto";
import { own } from "../json/json.js";
import { formatPath } from "../json/path.js";
import { tryParseJson } from "../json/try-parse.js";
import { BUILTIN_TYPES } from "../model/builtin-types.js";
import { upsert } from "../model/collections.js";
import { KubestowError } from "../model/errors.js";
import { formatId, type Identity, namespaceId, splitResource } from "../model/id.js";
import { type ArchiveLimits, LIMITS, overLimit } from "../model/limits.js";
import { groupOf, type KubeObject, parseObject, versionOf } from "../model/object.js";
import { groupOfType, type ResourceType, TypeIndex } from "../model/resource-type.js";
import type { Superseded } from "../resourceset/corrections/corrections.js";
import { type BodyHandle, BodyStore } from "./body-store.js";
import type { Closing, Manifest } from "./format.js";
import { checkJsonLimits } from "./json-limits.js";
import { flawIn } from "./object-shape.js";
import type { Signature } from "./signature-schema.js";

/** What is known of an archived object without reading its body. */
export interface Entry extends Identity {
  id: string;
  type: ResourceType;
  version: string;
  uid: string | undefined;
  body: BodyHandle;
}

/** Stands in a manifest for what another tool's archive does not say. */
export const UNKNOWN = "unknown";

export interface LogFacts {
  /** The time of the base. */
  from: string;
  /** How far the log reaches. */
  through: string;
  /** How many were applied to the base. */
  changes: number;
  /** The times that the watcher did not see. */
  gaps: { from: string; to: string; reason: string }[];
}

/** An archive that has been read to its end and found whole. Close its objects after use. */
export interface Archive {
  location: string;
  /** `kubestow`, or the tool that wrote it. */
  format: string;
  manifest: Manifest;
  closing: Closing;
  signature: Signature | undefined;
  /** Of the members of one of our own, and of the steps of a log that were applied to it. */
  digest?: string;
  /** Of the file as it was read, like the digest in a receipt. */
  fileDigest?: string;
  /** Present if it is a state of its log. Then `manifest.createdAt` is the moment that it shows. */
  log?: LogFacts | undefined;
  objects: ObjectTable;
  /** Present if `manifest.set` has newer rules than those that were archived. */
  superseded?: Superseded | undefined;
  /** In an undo: whether the object that has an `absent` ID now is, or may be, the one that the restore created. */
  isCreated?(id: string, uid: string | undefined): boolean;
}

/** Objects by ID, with their bodies put away. */
export class ObjectTable {
  readonly entries = new Map<string, Entry>();
  /** By resource name. Each is shared by its entries, so a reader can complete it later. */
  readonly types = new Map<string, ResourceType>();
  /** A reader raises them once it has seen that the archive is of format 1. */
  readonly limits: ArchiveLimits = { objects: LIMITS.objects, unpackedBytes: LIMITS.unpackedBytes };
  /** Whether the archive named only kinds, so that its resource names follow the usual rule. */
  hasGuessedPlurals = false;
  /** What the backup recorded of Namespaces, whether or not it took them. */
  namespaceLabels: Closing["namespaceLabels"];
  /** Stands in for a Namespace of which the archive knows nothing. */
  lackedNamespace: ResourceType["namespaceOf"];
  readonly #namespaces = new Map<Entry, KubeObject>();

  constructor(readonly bodies = new BodyStore()) {}

  /** A Namespace as the backup saw it. */
  ownNamespace(name: string): KubeObject | undefined {
    const entry = this.entries.get(namespaceId(name));
    if (entry) return upsert(this.#namespaces, entry, () => this.read(entry));
    const labels = own(this.namespaceLabels ?? {}, name) as Record<string, string> | undefined;
    return labels && { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } };
  }

  readonly namespaceOf = (name: string) => this.ownNamespace(name) ?? this.lackedNamespace?.(name);

  /** Checks a body and adds it. `member` names it in errors. */
  add(member: string, resource: string, bytes: Buffer): Entry {
    return this.insert(this.describe(member, resource, bytes), bytes);
  }

  /** Checks a body, and notes its type. */
  describe(member: string, resource: string, bytes: Buffer): Omit<Entry, "body"> {
    const { apiVersion, kind, metadata } = checkedObject(member, bytes);
    const namespace = metadata.namespace || undefined;
    const namespaced = namespace !== undefined;
    const { namespaceOf } = this;
    const type = upsert(this.types, resource, () => ({ resource, kind, namespaced, aliases: [], namespaceOf }));
    if (groupOf(apiVersion) !== splitResource(resource).group || kind !== type.kind || namespaced !== type.namespaced) {
      throw contradiction(member);
    }
    const { name, uid } = metadata;
    const id = formatId({ resource, namespace, name });
    return { id, resource: type.resource, namespace, name, type, version: versionOf(apiVersion), uid };
  }

  insert({ id, resource, namespace, name, type, version, uid }: Omit<Entry, "body">, bytes: Buffer): Entry {
    if (this.entries.has(id)) throw invalidArchive(`it holds ${id} twice`);
    if (this.entries.size >= this.limits.objects) throw overLimit(`it holds more than ${this.limits.objects} objects`);
    const entry = { id, resource, namespace, name, type, version, uid, body: this.bodies.put(bytes) };
    this.entries.set(id, entry);
    return entry;
  }

  /** Replaces guessed plurals with those that a cluster serves. Call it before anything keeps an ID. */
  adoptPlurals(served: TypeIndex): void {
    if (!this.hasGuessedPlurals) return;
    for (const type of [...this.types.values()]) {
      const real = served.withKind(type.kind).find((other) => groupOfType(other) === groupOfType(type));
      if (!real || this.types.has(real.resource)) continue;
      this.types.delete(type.resource);
      this.types.set(real.resource, Object.assign(type, { resource: real.resource }));
    }
    for (const entry of [...this.entries.values()].filter(({ resource, type }) => resource !== type.resource)) {
      this.entries.delete(entry.id);
      entry.resource = entry.type.resource;
      entry.id = formatId(entry);
      this.entries.set(entry.id, entry);
    }
  }

  /** A fresh copy, which the caller may change. */
  read(entry: Entry): KubeObject {
    return parseObject(this.bodies.get(entry.body));
  }

  /** The same by ID. */
  find(id: string): KubeObject | undefined {
    const entry = this.entries.get(id);
    return entry && this.read(entry);
  }

  /** The archive's own types first, then those that a cluster serves, then Kubernetes' own. */
  typesWith(served: readonly ResourceType[] = []): TypeIndex {
    return new TypeIndex([...this.types.values(), ...served, ...BUILTIN_TYPES]);
  }

  /** Of all the bodies, for an archive that has no digest of its own. */
  digest(): string {
    const hash = createHash("sha256");
    for (const { body } of this.entries.values()) hash.update(this.bodies.get(body));
    return hash.digest("hex");
  }

  close(): void {
    this.bodies.close();
  }
}

/** For looking at only: large numbers may be rounded. */
export function checkedObject(member: string, bytes: Buffer): KubeObject {
  checkJsonLimits(member, bytes);
  // `parseJsonBytes` would pass a control character in a long string.
  const object = tryParseJson(bytes.toString());
  if (object === undefined) throw invalidArchive(`its member ${member} is not JSON`);
  const flaw = flawIn(object);
  if (!flaw) return object as KubeObject;
  throw invalidArchive(`its member ${member} is not a Kubernetes object: bad ${formatPath(flaw) || "body"}`);
}

export function contradiction(member: string): KubestowError {
  return invalidArchive(`the object in its member ${member} is not the one that the member's name says`);
}

/** `reason` completes "cannot read ARCHIVE: ". */
export function invalidArchive(reason: string): KubestowError {
  return new KubestowError("invalid-archive", reason, { hint: "use another copy of the archive, or an earlier one" });
}
