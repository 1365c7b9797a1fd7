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
  coversNamespace(namespace: string): boolean;
  /** The answer from the ID alone, or `undefined` where labels or fields decide. */
  matchesId(type: ResourceType, identity: Identity): boolean | undefined;
  matches(type: ResourceType, object: KubeObject): boolean;
  narrowing: Narrowing;
}

/** Remembers a test's answer per type, since it is asked again for every object. */
export function perType(test: (type: ResourceType) => boolean): (type: ResourceType) => boolean {
  const answers = new WeakMap<ResourceType, boolean>();
  return (type) => {
    const answer = answers.get(type) ?? test(type);
    answers.set(type, answer);
    return answer;
  };
}
