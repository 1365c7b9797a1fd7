import { formatId } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { packagePath } from "../model/package.js";
import type { Manager, Managers } from "./builtin-schemas.js";
import { readAs } from "./preparsed.js";

let loaded: Promise<Managers> | undefined;

export function loadManagers(): Promise<Managers> {
  loaded ??= readAs("managers", packagePath("resourcesets/managers.yaml"));
  return loaded;
}

/** The managers that an object's labels name. */
export function managersOf({ metadata }: KubeObject, managers: readonly Manager[]): { id: string; manager: Manager }[] {
  return managers.flatMap((manager) => {
    const [name, namespace] = [metadata.labels?.[manager.nameLabel], metadata.labels?.[manager.namespaceLabel]];
    return name
      ? [{ id: formatId({ resource: manager.resource, namespace: namespace ?? metadata.namespace, name }), manager }]
      : [];
  });
}
