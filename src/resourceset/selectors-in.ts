import type { Selectors } from "./namespace-rules.js";
import type { RestoreRules } from "./restore-schema.js";
import type { ResolvedSet } from "./schema.js";
import type { Selector } from "./selector-schema.js";

export type RestoreRule = RestoreRules[keyof RestoreRules][number];

export function selectorsOf(rule: RestoreRule): Selector[] {
  if ("resource" in rule) return [{ resources: [rule.resource], required: rule.required }, ...(rule.manages ?? [])];
  if ("name" in rule) return [...rule.match, ...(rule.needs ?? []), ...(rule.leavesHeld ?? [])];
  if ("owner" in rule) return [rule.match, rule.owner];
  if ("runs" in rule) return [rule.match, ...(rule.runs ?? [])];
  return ["match" in rule ? rule.match : rule];
}

/** Every selector of a set, with `rules` in place of its own restore rules. */
export function selectorsIn(set: ResolvedSet, rules: RestoreRules = set.restore): Selectors {
  const selecting = [...set.include, ...set.dependents, ...set.exclude, ...set.references.map(({ from }) => from)];
  const restoring = Object.values(rules).flatMap((list: RestoreRule[]) => list.flatMap(selectorsOf));
  return { all: [...selecting, ...restoring], leavingOut: [...set.exclude, ...rules.skip] };
}
