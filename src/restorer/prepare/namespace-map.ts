import { formatPath, listAt, type Path, setAt, textAt } from "../../json/path.js";
import type { Change } from "../../model/events.js";
import { CRDS, formatId, type Identity, NAMESPACES } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import type { Link } from "../../resourceset/links.js";

const WHY = "--map-namespace";
const ACCOUNT_NAME = /^(system:serviceaccounts?:)([^:]+)/;

/** Fields of built-in kinds that name a namespace, and that no link covers. */
const NAMESPACE_FIELDS: Record<string, Path[]> = {
  [NAMESPACES]: [
    ["metadata", "name"],
    ["metadata", "labels", "kubernetes.io/metadata.name"],
  ],
  [CRDS]: [["spec", "conversion", "webhook", "clientConfig", "service", "namespace"]],
  persistentvolumes: [["spec", "claimRef", "namespace"]],
};

/** Moves objects, and what points at them, from old namespaces to new ones. */
export class NamespaceMap {
  constructor(private readonly moves: ReadonlyMap<string, string>) {}

  identity({ resource, namespace, name }: Identity): Identity {
    if (resource === NAMESPACES) return { resource, name: this.moves.get(name) ?? name };
    return { resource, namespace: namespace && (this.moves.get(namespace) ?? namespace), name };
  }

  id(identity: Identity): string {
    return formatId(this.identity(identity));
  }

  /** Changes the object in place. */
  apply(resource: string, object: KubeObject, links: readonly Link[]): Change[] {
    if (this.moves.size === 0) return [];
    const edits = new Map<string, { path: Path; text: string }>();
    const edit = (path: Path, move: (text: string) => string | undefined) => {
      const text = move(textAt(object, ...path) ?? "");
      if (text && text !== textAt(object, ...path)) edits.set(formatPath(path), { path, text });
    };
    for (const path of [["metadata", "namespace"], ...(NAMESPACE_FIELDS[resource] ?? [])])
      edit(path, (text) => this.moves.get(text));
    for (const { namespacePath, target } of links) {
      if (namespacePath) edit(namespacePath, (text) => this.#within(text, target.namespace ?? ""));
    }
    if (resource.endsWith("bindings.rbac.authorization.k8s.io")) {
      for (const index of listAt(object, "subjects").keys())
        edit(["subjects", index, "name"], (name) => this.#inAccountName(name));
    }
    // Applied together, so that a swap of two namespaces moves nothing twice.
    for (const { path, text } of edits.values()) setAt(object, path, text);
    return [...edits.keys()].map((path) => ({ path, why: WHY }));
  }

  /** In a value such as `secret://shop:db`, or one that is only the namespace. */
  #within(text: string, namespace: string): string | undefined {
    const moved = this.moves.get(namespace);
    return moved && text.replace(new RegExp(`(?<![a-z0-9-])${namespace}(?![a-z0-9-]|://)`), moved);
  }

  #inAccountName(name: string): string {
    return name.replace(ACCOUNT_NAME, (_, prefix, namespace) => prefix + (this.moves.get(namespace) ?? namespace));
  }
}
