import { upsert } from "../model/collections.js";
import { KubestowError } from "../model/errors.js";
import type { Identity } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import type { ResourceType } from "../model/resource-type.js";

/** What a list request can be narrowed to without missing a match. */
export interface Narrowing {
  namespaces?: string[] | undefined;
  names?: string[] | undefined;
  labels?: string | undefined;
}

/** A compiled selector. */
export interface Matcher {
  /** Whether any object of this type could match. */
  coversType(type: ResourceType): boolean;
  /** Whether every object of this type matches. */
  coversWholeType(type: ResourceType): boolean;
  /** With a type, the labels of the Namespace count too, where they are known. */
  coversNamespace(namespace: string, type?: ResourceType): boolean;
  /** The answer from the ID alone, or `undefined` where labels or fields decide. */
  matchesId(type: ResourceType, identity: Identity): boolean | undefined;
  matches(type: ResourceType, object: KubeObject): boolean;
  narrowing: Narrowing;
}

export function unknownNamespace(name: string): KubestowError {
  const message = `a rule goes by the labels or fields of the Namespace ${name}, which is not there or may not be read`;
  return new KubestowError("namespace-unread", message, {
    hint: "grant `list` on namespaces, or name the namespaces in the rule; for a restore, create the Namespace first",
  });
}

/** Remembers a test's answer per type, since it is asked again for every object. */
export function perType<T>(test: (type: ResourceType) => T): (type: ResourceType) => T {
  const answers = new WeakMap<ResourceType, T>();
  return (type) => answers.get(type) ?? upsert(answers, type, () => test(type));
}
