import { isEmpty } from "../../json/json.js";
import { hasValuesOf } from "../../json/merge-patch.js";
import { getAt, listAt, textAt } from "../../json/path.js";
import { kindRule } from "../../kinds/index.js";
import { isBuiltin } from "../../model/builtin-types.js";
import { reachable } from "../../model/collections.js";
import type { KubeObject } from "../../model/object.js";
import { schemaOfCrd } from "../../model/resource-type.js";
import type { StageRule } from "../../resourceset/restore-schema.js";
import { ownershipOf, PREFERRED } from "./dependencies.js";
import { type Decision, type Decisions, type Dependency, PHASES, type Phase, writes } from "./step.js";

/** The first stage that matches each decision, or that needs it. The others, in the last stage, are left out. */
export function assignStages(
  decisions: Decisions,
  edgesOf: (decision: Decision) => readonly Dependency<Decision>[],
  rules: readonly StageRule[],
  isLeftHeld: (decision: Decision, stage: number) => boolean,
): Map<Decision, number> {
  const stages = new Map<Decision, number>();
  const { ownedBy } = ownershipOf(decisions);
  const isOpen = (decision: Decision) => !stages.has(decision);
  const needs = (decision: Decision, staysHeld: boolean) => [
    ...edgesOf(decision).flatMap(({ on, strength }) => (staysHeld && strength === PREFERRED ? [] : on)),
    ...decision.item.uidLinks.flatMap(({ target }) => decisions.get(target ?? "") ?? []),
  ];
  for (const [index, rule] of rules.entries()) {
    const matched = [...decisions.values()].filter((one) => one.item.stage === index && isOpen(one));
    // A held object has to be released before the gate, and so has to be whole by then.
    const held = rule.waitFor ? matched.filter(({ item }) => item.hold) : [];
    const theirs = reachable(held, (one) => ownedBy(one).filter(({ item }) => item.stage === undefined));
    const members = reachable([...matched, ...theirs], (one) => needs(one, isLeftHeld(one, index)).filter(isOpen));
    for (const member of members) if (isOpen(member)) stages.set(member, index);
  }
  return stages;
}

/** The phase of each decision's kind, or that of one which it cannot do without. `ordered` has dependencies first. */
export function assignPhases(
  ordered: readonly Decision[],
  blockersInStage: (decision: Decision) => Decision[],
): (decision: Decision) => number {
  const later = new Map<Decision, number>();
  const phaseOf = (decision: Decision) => later.get(decision) ?? 0;
  const enter = (decision: Decision, earliest: Phase) => {
    const phase = Math.max(PHASES.indexOf(earliest), ...blockersInStage(decision).map(phaseOf));
    if (phase > phaseOf(decision)) later.set(decision, phase);
  };
  for (const decision of ordered) enter(decision, kindRule(decision.item.resource).role ?? "data");
  // What a workload owns comes after it, and so after the quotas too.
  const afterLimits = [...later.keys()].filter((one) => phaseOf(one) > PHASES.indexOf("limit") && !one.item.skip);
  const limited = new Set(afterLimits.map(({ item }) => `${item.resource}/${item.namespace}`));
  const wouldRefuse = ({ item }: Decision) => item.exceeds?.some((kind) => limited.has(`${kind}/${item.namespace}`));
  if (ordered.some(wouldRefuse)) for (const one of ordered) enter(one, wouldRefuse(one) ? "exceeded limit" : "data");
  return phaseOf;
}

export function startsPods(decision: Decision): boolean {
  return writes(decision) && ["pod", "workload"].includes(kindRule(decision.item.resource).role ?? "");
}

const ROLLED_OUT = ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch"];

/** Whether a gate has anything to wait for in this object. */
export function canBeReady(
  { item, serving: { crd, hasStatus } }: Decision,
  archived: KubeObject,
  type: string,
): boolean {
  if (isBuiltin(item.resource)) return ROLLED_OUT.includes(item.resource);
  // Nothing will reconcile an object that was paused on purpose.
  if (item.hold && hasValuesOf(archived, item.hold)) return false;
  const conditions = listAt(archived, "status", "conditions");
  if (conditions.length > 0) return conditions.some((condition) => textAt(condition, "type") === type);

  const root = schemaOfCrd(crd, item.version);
  const status = getAt(root, ["properties", "status"]);
  const isOpen = getAt(status ?? root, ["x-kubernetes-preserve-unknown-fields"]) === true;
  const mayHaveConditions = getAt(status, ["properties", "conditions"]) !== undefined || (hasStatus && isOpen);
  const { observedGeneration: _, ...reported } = (archived.status ?? {}) as Record<string, unknown>;
  return mayHaveConditions && isEmpty(reported);
}
