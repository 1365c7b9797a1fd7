import { isContainer, isMap } from "../../json/json.js";
import { getAt, type Path, textAt } from "../../json/path.js";
import { type Found, findAll, parsePathPattern } from "../../json/path-pattern.js";
import { lazily, upsert } from "../../model/collections.js";
import { formatId, type Identity, isLegalName, isLegalNamespace } from "../../model/id.js";
import { groupOf, type KubeObject } from "../../model/object.js";
import { groupOfType, type ResourceType, type TypeIndex } from "../../model/resource-type.js";
import type { OwnReference } from "../builtin-schemas.js";
import { fieldMatcher } from "../field-selector.js";
import { globMatcher } from "../glob.js";
import { type LabelSelector, labelMatcher, labelText } from "../label-selector.js";
import { compileRegex } from "../regex.js";
import { coveringOf, matcherOf } from "../selector.js";
import { compileTemplate } from "../template.js";

/** One reference, found in one object. */
export interface Link {
  /** The target; its name is empty where `labels` finds it instead. */
  target: Identity;
  labels?: string | undefined;
  /** The targets are all whose names are the target's and an ordinal, as the claims of a StatefulSet are. */
  isNumbered?: boolean | undefined;
  path: Path;
  /** The field that spells out the target's namespace, if one does. */
  namespacePath?: Path | undefined;
  optional: boolean;
  /** An optional target whose name is built from the referrer's, such as a cluster's authority: needed if it exists. */
  ifPresent: boolean;
  /** With `ifPresent`: an account need not be allowed to see whether it exists. */
  mayBeHidden?: boolean | undefined;
  /** The referrer's controller makes the target. */
  output: boolean;
  /** The referrer cannot be created once the target exists. */
  referrerFirst?: boolean | undefined;
  /** The target's kind is not among the known types, so `target.resource` is only what the reference calls it. */
  unknownKind: boolean;
}

export function describeTarget({ target, labels, isNumbered }: Pick<Link, "target" | "labels" | "isNumbered">): string {
  if (isNumbered) return `${formatId(target)}{ordinal}`;
  return formatId(labels === undefined ? target : { ...target, name: `{${labels}}` });
}

export function isNumberedAs(start: string, text: string): boolean {
  return text.startsWith(start) && /^\d+$/.test(text.slice(start.length));
}

/** Finds an object that says what kind a reference leads to. Without it, that reference has no link. */
export type LookUp = (identity: Identity) => KubeObject | undefined;

type Extractor = (type: ResourceType, object: KubeObject, hasKey: (key: string) => boolean) => Link[];

/** Finds the by-name links of objects. */
export class LinkFinder {
  readonly #byType = new Map<string, Extractor[]>();
  readonly #extractorsFor: (type: ResourceType) => Extractor[];

  constructor(
    references: readonly OwnReference[],
    settings: Record<string, string>,
    types: TypeIndex,
    lookUp?: LookUp,
  ) {
    // Compiled on first use, since most are for products that a cluster does not have.
    const all = references.map((one) => ({
      from: one.from,
      extract: lazily(() => extractor(one, settings, types, lookUp)),
    }));
    const covering = coveringOf(all, ({ from }) => from);
    this.#extractorsFor = (type) => covering(type).map(({ extract }) => extract);
  }

  linksOf(type: ResourceType, object: KubeObject): Link[] {
    const extractors = upsert(this.#byType, type.resource, () => this.#extractorsFor(type));
    let keys: Set<string> | undefined;
    const hasKey = (key: string) => {
      keys ??= keysIn(object);
      return keys.has(key);
    };
    return extractors.flatMap((extract) => extract(type, object, hasKey));
  }
}

/** The keys that `**` can lead to. One search for them spares most paths with `**` their own. */
function keysIn(object: KubeObject): Set<string> {
  const keys = new Set<string>();
  const todo: object[] = [object];
  for (let next = todo.pop(); next; next = todo.pop()) {
    for (const [key, value] of Object.entries(next)) {
      keys.add(key);
      if (key !== "managedFields" && isContainer(value)) todo.push(value);
    }
  }
  return keys;
}

function extractor(
  reference: OwnReference,
  settings: Record<string, string>,
  types: TypeIndex,
  lookUp?: LookUp,
): Extractor {
  const pattern = parsePathPattern(reference.path);
  const linkAt = lazily(() => linkMaker(reference, settings, types, lookUp));
  const isDeep = reference.path.startsWith("**") && !pattern.includes("managedFields");
  const keys = isDeep ? pattern.filter((step) => typeof step === "string") : [];
  return (type, object, hasKey) => {
    if (!keys.every(hasKey)) return [];
    const found = findAll(object, pattern);
    if (found.length === 0 || !matcherOf(reference.from).matches(type, object)) return [];
    return found.flatMap((one) => linkAt(one, type, object) ?? []);
  };
}

/** What a reference says about its target, apart from where it is found. */
type Reading = Omit<OwnReference, "from" | "path">;

/** Reads the link at one place in an object. */
export function linkMaker(reference: Reading, settings: Record<string, string>, types: TypeIndex, lookUp?: LookUp) {
  const applies = fieldMatcher(reference.where ?? "");
  const split = splitter(reference.pattern);
  const typeOf = targetTypeFinder(reference, types);
  const nameOf = compileTemplate(reference.name ?? "{value}");
  const namespaceOf = compileTemplate(reference.namespace ?? "{metadata.namespace}");
  const labelsOf = reference.labels === undefined ? undefined : compileTemplate(reference.labels);
  const isIgnored = globMatcher(reference.ignore ?? []);
  const kindHolderOf = kindHolderFinder(reference, settings, lookUp);

  return (found: Found, from: ResourceType, object: KubeObject): Link | undefined => {
    const isHolder = isMap(found.value) && !reference.isSelector;
    const holder = isHolder ? found.value : found.parent;
    const parts = split(reference.isSelector ? "*" : isMap(found.value) ? found.value.name : found.value);
    const type = parts && applies(holder) ? typeOf(kindHolderOf(holder, object), from) : undefined;
    if (!parts || !type || !isLegalName(type.resource) || isIgnored(parts.name)) return undefined;

    const scope = { value: parts.name, object, settings };
    const key = reference.namespaceFrom;
    const stated = key && textAt(holder, key);
    const namespace = type.namespaced ? parts.namespace || stated || namespaceOf(scope) : undefined;
    const name = nameOf(scope);
    if (!isLegalName(name) || (type.namespaced && !isLegalNamespace(namespace))) return undefined;
    const labels = reference.isSelector ? selectorText(found.value) : labelsOf?.(scope);
    if (reference.isSelector ? labels === undefined : labelsOf && !isLabelSelector(labels)) return undefined;
    const holderPath = isHolder ? found.path : found.path.slice(0, -1);
    return {
      target: { resource: type.resource, namespace, name: labels === undefined ? name : "" },
      labels,
      isNumbered: reference.numbered,
      path: found.path,
      namespacePath: parts.namespace ? found.path : key && stated ? [...holderPath, key] : undefined,
      optional:
        Boolean(reference.optional || reference.ifSeen || reference.output) || getAt(holder, ["optional"]) === true,
      ifPresent: reference.ifSeen
        ? getAt(holder, ["optional"]) !== true
        : Boolean(reference.optional && !reference.output && reference.name),
      mayBeHidden: reference.ifSeen,
      output: reference.output ?? false,
      referrerFirst: reference.referrerFirst,
      unknownKind: !types.get(type.resource),
    };
  };
}

/** The map that has the target's kind: the one with its name, unless another object says it. */
function kindHolderFinder({ kindIn }: Reading, settings: Record<string, string>, lookUp: LookUp | undefined) {
  if (!kindIn) return (holder: unknown) => holder;
  const nameOf = compileTemplate(kindIn.name);
  return (_: unknown, object: KubeObject) => {
    const name = nameOf({ value: "", object, settings });
    return isLegalName(name) ? getAt(lookUp?.({ resource: kindIn.resource, name }), kindIn.path) : undefined;
  };
}

/** An empty selector matches everything. */
export function selectorText(value: unknown): string | undefined {
  const { matchExpressions = [] } = isMap(value) ? value : { matchExpressions: false };
  if (!Array.isArray(matchExpressions) || !matchExpressions.every(isExpression)) return undefined;
  const text = labelText(value as LabelSelector);
  return text === "" || isLabelSelector(text) ? text : undefined;
}

function isExpression(value: unknown): boolean {
  return isMap(value) && typeof value.operator === "string" && Array.isArray(value.values ?? []);
}

/** The text comes from an object, and could be anything. */
export function isLabelSelector(text: string | undefined): boolean {
  try {
    return Boolean(text?.trim() && labelMatcher(text));
  } catch {
    return false;
  }
}

function splitter(source: string | undefined): (value: unknown) => { name: string; namespace?: string } | undefined {
  let regex: ReturnType<typeof compileRegex> | undefined;
  return (value) => {
    if (typeof value !== "string" || value === "") return undefined;
    if (source === undefined) return { name: value };
    regex ??= compileRegex(source);
    const groups = regex.namedGroups();
    const match = regex.matcher(value);
    if (!match.matches()) return undefined;
    const group = (name: string) => (name in groups && match.group(name)) || "";
    return { name: group("name") || value, namespace: group("namespace") };
  };
}

type TargetType = Pick<ResourceType, "resource" | "namespaced">;

function targetTypeFinder(reference: Reading, types: TypeIndex) {
  const inDefaultGroup = globMatcher([reference.group ?? "*"]);
  return (holder: unknown, from: ResourceType): TargetType | undefined => {
    const kind = reference.kindFrom && textAt(holder, reference.kindFrom);
    const unknown = (resource: string) => ({ resource, namespaced: from.namespaced });
    if (!kind)
      return reference.to && !reference.kindIn
        ? (nearest(types.named(reference.to), from) ?? unknown(reference.to))
        : undefined;

    const apiVersion = textAt(holder, "apiVersion");
    const group = apiVersion ? groupOf(apiVersion) : textAt(holder, "apiGroup") || textAt(holder, "group") || undefined;
    if (group !== undefined) return types.ofGroupKind(group, kind) ?? unknown(group ? `${kind}.${group}` : kind);
    const candidates = types.withKind(kind).filter((type) => !reference.group || inDefaultGroup(groupOfType(type)));
    return nearest(candidates, from) ?? unknown(kind);
  };
}

/** Of several kinds with one name: Kubernetes' core, else the referrer's own group, else the first. */
function nearest(candidates: ResourceType[], from: ResourceType): ResourceType | undefined {
  const inGroup = (group: string) => candidates.find((type) => groupOfType(type) === group);
  return inGroup("") ?? inGroup(groupOfType(from)) ?? candidates[0];
}
