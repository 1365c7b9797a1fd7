import type { JsonMap } from "../json/json.js";
import { getAt, listAt, textAt } from "../json/path.js";
import { groupBy } from "./collections.js";
import { splitResource } from "./id.js";
import type { KubeObject } from "./object.js";

/** A kind of object, apart from its API versions. */
export interface ResourceType {
  /** `<plural>[.<group>]` */
  resource: string;
  kind: string;
  namespaced: boolean;
  /** Short names, and a singular that is not the kind. */
  aliases: string[];
  /** The labels of the kind's CRD, where it has one that was read. */
  crdLabels?: Record<string, string> | undefined;
  /** Finds a Namespace in the cluster or archive that the type is from, where they were read. */
  namespaceOf?: ((name: string) => KubeObject | undefined) | undefined;
}

export interface ServedVersion {
  name: string;
  verbs: string[];
  hasStatus: boolean;
}

export interface ServedType extends ResourceType {
  /** The preferred one first. */
  versions: [ServedVersion, ...ServedVersion[]];
}

export function groupOfType(type: ResourceType): string {
  return splitResource(type.resource).group;
}

/** Whether kubectl would take `word` for this type: a plural, kind or short name, then an optional version and group. */
export function isNamed(type: ResourceType, word: string): boolean {
  const { plural, group } = splitResource(type.resource);
  const [name = "", ...qualifier] = word.toLowerCase().split(".");
  if (name !== plural && name !== type.kind.toLowerCase() && !type.aliases.includes(name)) return false;
  if (qualifier.length === 0 || qualifier.join(".") === group) return true;
  return /^v\d+(?:(?:alpha|beta)\d+)?$/.test(qualifier[0] ?? "") && qualifier.slice(1).join(".") === group;
}

/** Whether any of the words names a type. Hundreds of words meet hundreds of types, and few pairs start alike. */
export function nameTest(words: readonly string[]): (type: ResourceType) => boolean {
  const byName = groupBy(words, nameIn);
  return (type) => namesOf(type).some((name) => byName.get(name)?.some((word) => isNamed(type, word)));
}

/** A word without its version and group. It names a type only if this is among the type's `namesOf`. */
export function nameIn(word: string): string {
  return splitResource(word.toLowerCase()).plural;
}

export function namesOf({ resource, kind, aliases }: ResourceType): string[] {
  return [splitResource(resource).plural, kind.toLowerCase(), ...aliases];
}

/** The usual words for a type, from which to guess at a typo. */
export function spellingsOf({ resource, kind }: ResourceType): string[] {
  return [resource, splitResource(resource).plural, kind];
}

/** The type that a CRD defines, with its storage version first if that is served. */
export function typeOfCrd(crd: KubeObject): ResourceType & { versions: ServedVersion[] } {
  const served = listAt(crd, "spec", "versions").filter((version) => getAt(version, ["served"]));
  served.sort((a, b) => Number(getAt(b, ["storage"]) === true) - Number(getAt(a, ["storage"]) === true));
  const names = [textAt(crd, "spec", "names", "singular"), ...listAt(crd, "spec", "names", "shortNames")];
  return {
    resource: crd.metadata.name,
    kind: textAt(crd, "spec", "names", "kind") ?? "",
    namespaced: textAt(crd, "spec", "scope") === "Namespaced",
    aliases: names.filter((name) => typeof name === "string"),
    crdLabels: crd.metadata.labels,
    versions: served.map((version) => ({
      name: textAt(version, "name") ?? "",
      verbs: ["get", "list", "watch", "create", "update", "patch", "delete"],
      hasStatus: getAt(version, ["subresources", "status"]) !== undefined,
    })),
  };
}

/** Finds types by resource name, by kind, and by the words that people use for them. */
export class TypeIndex<T extends ResourceType = ResourceType> {
  readonly #byResource = new Map<string, T>();
  readonly #byKind = new Map<string, T[]>();
  readonly #byWord = new Map<string, T[]>();

  /** Where two types share a resource name, the first wins. */
  constructor(types: Iterable<T>) {
    for (const type of types) {
      if (this.#byResource.has(type.resource)) continue;
      this.#byResource.set(type.resource, type);
      this.#byKind.set(type.kind, [...this.withKind(type.kind), type]);
    }
  }

  get all(): T[] {
    return [...this.#byResource.values()];
  }

  get(resource: string): T | undefined {
    return this.#byResource.get(resource);
  }

  withKind(kind: string): T[] {
    return this.#byKind.get(kind) ?? [];
  }

  /** Some old archives name an owner's kind by its plural. */
  ofGroupKind(group: string, kind: string): T | undefined {
    const inGroup = (type: T) => groupOfType(type) === group;
    return this.withKind(kind).find(inGroup) ?? this.named(kind).find(inGroup);
  }

  named(word: string): T[] {
    const types = this.#byWord.get(word) ?? this.all.filter(nameTest([word]));
    this.#byWord.set(word, types);
    return types;
  }
}

export function schemaOfCrd(crd: KubeObject | undefined, version: string): unknown {
  const entry = listAt(crd, "spec", "versions").find((one) => textAt(one, "name") === version);
  return getAt(entry, ["schema", "openAPIV3Schema"]);
}

/** The OpenAPI schema of one version of a kind. */
export interface Schemas {
  root: unknown;
  /** What `$ref` points into. */
  named: JsonMap;
}

/** Picks a kind's schema from those that a server publishes for an API version. */
export function schemasIn(named: JsonMap | undefined, type: ResourceType, version: string): Schemas | undefined {
  const group = groupOfType(type);
  const isIt = (one: unknown) =>
    textAt(one, "kind") === type.kind && textAt(one, "group") === group && textAt(one, "version") === version;
  const root = Object.values(named ?? {}).find((schema) =>
    listAt(schema, "x-kubernetes-group-version-kind").some(isIt),
  );
  return named && root ? { root, named } : undefined;
}
