import { lazily, upsert } from "../model/collections.js";
import type { Identity } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { nameIn, namesOf, nameTest, type ResourceType } from "../model/resource-type.js";
import { fieldMatcher } from "./field-selector.js";
import { alternativesOf, globMatcher, isLiteral, literalsOf } from "./glob.js";
import { labelMatcher } from "./label-selector.js";
import { type Matcher, perType, unknownNamespace } from "./matcher.js";
import type { RancherSelector } from "./rancher-format.js";
import { rancherMatcher } from "./rancher-matcher.js";
import type { Selector } from "./selector-schema.js";

type AnySelector = Selector & { rancher?: RancherSelector | undefined };

const compiled = new WeakMap<AnySelector, Matcher>();

export function matcherOf(selector: AnySelector): Matcher {
  let matcher = compiled.get(selector);
  if (!matcher) {
    matcher = selector.rancher ? rancherMatcher(selector.rancher) : nativeMatcher(selector);
    compiled.set(selector, matcher);
  }
  return matcher;
}

export function matches(selector: AnySelector, type: ResourceType, object: KubeObject): boolean {
  return matcherOf(selector).matches(type, object);
}

export function firstMatch<S extends AnySelector>(
  selectors: readonly S[],
  type: ResourceType,
  object: KubeObject,
): S | undefined {
  return covering(selectors, type, (selector) => selector).find((selector) => matches(selector, type, object));
}

/** Calls `read` only where the ID does not decide. */
export function matchesUnread(
  selector: AnySelector,
  entry: Identity & { type: ResourceType },
  read: () => KubeObject,
): boolean {
  const matcher = matcherOf(selector);
  return matcher.matchesId(entry.type, entry) ?? matcher.matches(entry.type, read());
}

/** The rules whose `match` takes the object. */
export function rulesFor<R extends { match: Selector }>(
  rules: readonly R[],
  type: ResourceType,
  object: KubeObject,
): R[] {
  return covering(rules, type, ({ match }) => match).filter((rule) => matches(rule.match, type, object));
}

const narrowed = new WeakMap<readonly unknown[], (type: ResourceType) => readonly unknown[]>();

/** A long list of rules is narrowed once per kind, since it is asked again for every object. */
function covering<R>(rules: readonly R[], type: ResourceType, selectorOf: (rule: R) => AnySelector): readonly R[] {
  if (rules.length < 8) return rules;
  return upsert(narrowed, rules, () => perType(coveringOf(rules, selectorOf)))(type) as R[];
}

/** Finds the rules that cover a type. Most name their kinds in full, and are passed over without being compiled. */
export function coveringOf<R>(rules: readonly R[], selectorOf: (rule: R) => AnySelector): (type: ResourceType) => R[] {
  const named = rules.map(selectorOf).map((one) => (one.rancher ? undefined : literalsOf(one.resources)?.map(nameIn)));
  return (type) => {
    const names = namesOf(type);
    const mayCover = (index: number) => named[index]?.some((name) => names.includes(name)) ?? true;
    return rules.filter((rule, index) => mayCover(index) && matcherOf(selectorOf(rule)).coversType(type));
  };
}

export function resourceMatcher(resources: readonly string[]): (type: ResourceType) => boolean {
  const words = resources.flatMap(alternativesOf);
  const matchesGlob = globMatcher(words.filter((word) => !isLiteral(word)).map((glob) => glob.toLowerCase()));
  const isNamed = nameTest(words.filter(isLiteral));
  return (type) => matchesGlob(type.resource) || isNamed(type);
}

const always = () => true;

/** Most rules are for kinds that a run never meets, so each part is compiled when it is first asked. */
function testOf<S, T>(source: S | undefined, compile: (source: S) => (value: T) => boolean): (value: T) => boolean {
  return source === undefined ? always : lazily(() => compile(source));
}

function nativeMatcher(selector: Selector): Matcher {
  const { resources, namespaces, names, labels, fields, crdLabels, except = [] } = selector;
  const namespaceLabels = selector.namespaceLabels?.trim();
  const isResource = testOf(resources, resourceMatcher);
  const isNamespace = testOf(namespaces, globMatcher);
  const hasNamespaceLabels = testOf(namespaceLabels, labelMatcher);
  /** `undefined` if the Namespace is not known. */
  const isLabelled = (namespace = "", type?: ResourceType) => {
    const object = namespaceLabels ? type?.namespaceOf?.(namespace) : undefined;
    return !namespaceLabels || (object && hasNamespaceLabels(object.metadata.labels));
  };
  const coversNamespace = (namespace: string, type?: ResourceType) =>
    isNamespace(namespace) && isLabelled(namespace, type) !== false;
  const isName = testOf(names, globMatcher);
  const hasLabels = testOf(labels, labelMatcher);
  const hasFields = testOf(fields, fieldMatcher);
  const hasCrdLabels = testOf(crdLabels, labelMatcher);
  const isForAll = !(namespaces ?? names ?? labels ?? fields) && !namespaceLabels;

  /** Those that cover the type, or `false` if this selector does not. */
  const exceptionsFor = perType((type) => {
    const isForType = type.namespaced || (!namespaces && namespaceLabels === undefined);
    if (!isForType || !isResource(type) || !hasCrdLabels(type.crdLabels)) return false;
    const exceptions = except.map(matcherOf).filter((exception) => exception.coversType(type));
    return !exceptions.some((exception) => exception.coversWholeType(type)) && exceptions;
  });

  return {
    coversType: (type) => exceptionsFor(type) !== false,
    coversNamespace,
    coversWholeType(type) {
      const exceptions = isForAll && exceptionsFor(type);
      return exceptions && exceptions.length === 0;
    },
    matchesId(type, identity) {
      const exceptions = exceptionsFor(type);
      if (!exceptions || !coversNamespace(identity.namespace ?? "", type) || !isName(identity.name)) return false;
      const excepted = exceptions.map((exception) => exception.matchesId(type, identity));
      if (excepted.includes(true)) return false;
      return labels || fields || !isLabelled(identity.namespace, type) || excepted.includes(undefined)
        ? undefined
        : true;
    },
    matches(type, object) {
      const exceptions = exceptionsFor(type);
      const { metadata } = object;
      const namespace = metadata.namespace ?? "";
      if (!exceptions || !hasLabels(metadata.labels) || !coversNamespace(namespace, type)) return false;
      if (!isName(metadata.name) || !hasFields(object)) return false;
      for (const exception of exceptions) if (exception.matches(type, object)) return false;
      if (!isLabelled(namespace, type)) throw unknownNamespace(namespace);
      return true;
    },
    get narrowing() {
      return { namespaces: literalsOf(namespaces), names: literalsOf(names), labels: labels?.trim() || undefined };
    },
  };
}
