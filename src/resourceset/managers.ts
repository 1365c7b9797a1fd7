import * as z from "zod";
import { formatId } from "../model/id.js";
import { isMap, type JsonMap } from "../model/json.js";
import type { KubeObject } from "../model/object.js";
import { packagePath } from "../model/package.js";
import { readBuiltin } from "./builtin-file.js";
import { selector } from "./selector-schema.js";

const managerSchema = z.strictObject({
  resource: z.string(),
  /** The labels by which a managed object names its manager. */
  nameLabel: z.string(),
  namespaceLabel: z.string(),
  /** Where a manager lists its objects, and how it spells each. */
  inventory: z.strictObject({ path: z.string(), format: z.string() }).optional(),
  reverts: z.string(),
  /** Objects that it never deletes. */
  spares: z.array(selector),
  /** The patches that stop it from deleting its objects, each with the field selector that makes it necessary. */
  disarm: z.array(z.strictObject({ when: z.string(), merge: z.custom<JsonMap>(isMap) })).optional(),
});
export type Manager = z.infer<typeof managerSchema>;

const managersFile = z.strictObject({ managers: z.array(managerSchema), rollouts: z.array(selector) });
export type Managers = z.infer<typeof managersFile>;

export function loadManagers(): Promise<Managers> {
  return readBuiltin(packagePath("resourcesets/managers.yaml"), managersFile);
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
