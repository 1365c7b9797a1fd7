import * as z from "zod";
import { isMap, type JsonMap } from "../json/json.js";
import { parsePathPattern } from "../json/path-pattern.js";
import { fieldMatcher } from "./field-selector.js";
import { reference } from "./reference-schema.js";
import { expression, selector } from "./selector-schema.js";
import { compileTemplate } from "./template.js";

/** What only Kubernetes' own links need, beside the keys of a set's references. */
const extras = {
  /** The target may be missing or forbidden, but one that the backup sees is needed. */
  ifSeen: z.boolean().optional(),
  /** The name is that of several objects, each with an ordinal after it. */
  numbered: z.boolean().optional(),
  /** The path leads to a label selector, which finds the targets. */
  isSelector: z.boolean().optional(),
  /** Globs over names that are not followed. */
  ignore: z.array(z.string()).optional(),
  /** Another object, which is in no namespace, has the target's `apiVersion` and `kind` at this path. */
  kindIn: z.strictObject({ resource: z.string(), name: z.string(), path: z.array(z.string()) }).optional(),
};
const ownReference = reference.safeExtend(extras);
export type OwnReference = z.infer<typeof ownReference>;

const links = z.array(reference);
const shape = z.strictObject({
  /** How the key ends, in any letter case. Without any, every key fits whose map has a `name` and a `key`. */
  endings: z.array(z.string().regex(/^\w+$/)).optional(),
  to: z.string(),
  where: z.string().optional(),
  namespaceFrom: z.string().optional(),
  optional: z.boolean().optional(),
  /** Only a map with a `name` counts. */
  mapOnly: z.boolean().optional(),
  /** Such a key hardly ever holds anything but the name of an object that must exist. */
  sure: z.boolean().optional(),
  /** Such a key often holds something else, even a password. It counts only if the object is seen to exist. */
  doubtful: z.boolean().optional(),
});
export type Shape = z.infer<typeof shape>;

const chartValues = z.strictObject({
  from: selector,
  /** The keys that lead to the values. */
  at: z.array(z.string()),
  /** A template. Without one, the chart is installed in another cluster. */
  namespace: expression(compileTemplate).optional(),
});
export type ChartValues = z.infer<typeof chartValues>;

/** `resourcesets/kubernetes.yaml` */
export const linksFile = z.strictObject({
  references: z.array(ownReference),
  products: links,
  provenance: links,
  usualShapes: z.array(shape),
  chartValues: z.array(chartValues),
  makes: links,
  serves: z.array(ownReference),
  madeToShare: z.array(selector),
  madeByTarget: z.array(selector),
  storesIn: z.record(z.string(), z.strictObject({ resources: z.array(z.string()), namespace: z.string().optional() })),
  storesNothing: z.array(z.string()),
  placeholderImages: z.array(z.string()),
});

const managerSchema = z.strictObject({
  resource: z.string(),
  /** The labels by which a managed object names its manager. */
  nameLabel: z.string(),
  namespaceLabel: z.string(),
  /** Where a manager lists its objects, and how it spells each. */
  inventory: z.strictObject({ path: expression(parsePathPattern), format: z.string() }).optional(),
  reverts: z.string(),
  /** A field selector for a manager that applies nothing for now. */
  suspended: expression(fieldMatcher),
  /** The field manager under which it applies, and the patch that makes it pass over an object. */
  leaveAlone: z.strictObject({ fieldManager: z.string(), merge: z.custom<JsonMap>(isMap) }).optional(),
  /** Objects that it never deletes. */
  spares: z.array(selector),
  /** An annotation of `spares` that counts only where the manager has applied it itself. */
  ownAnnotation: z.string().optional(),
  /** How the user can make it spare an object. */
  advice: z.string(),
  /** The patches that stop it from deleting its objects, each with the field selector that makes it necessary. */
  disarm: z.array(z.strictObject({ when: expression(fieldMatcher), merge: z.custom<JsonMap>(isMap) })).optional(),
});
export type Manager = z.infer<typeof managerSchema>;

/** `resourcesets/managers.yaml` */
export const managersFile = z.strictObject({ managers: z.array(managerSchema), rollouts: z.array(selector) });
export type Managers = z.infer<typeof managersFile>;
