import { hasValuesOf } from "../../holds/hold.js";
import { isEmpty } from "../../json/json.js";
import { getAt, listAt, textAt } from "../../json/path.js";
import { kindRule } from "../../kinds/index.js";
import { isBuiltin } from "../../model/builtin-types.js";
import { append, reachable } from "../../model/collections.js";
import type { KubeObject } from "../../model/object.js";
import { schemaOfCrd } from "../../model/resource-type.js";
import type { StageRule } from "../../resourceset/restore-schema.js";
import { ownersOf } from "./dependencies.js";
import type { Serving } from "./serving.js";
import { type Dependency, PHASES, type Phase, type Step, writes } from "./step.js";

/** Puts each step into the first stage that matches it, or that needs it. */
export function assignStages(
  steps: ReadonlyMap<string, Step>,
  edges: ReadonlyMap<Step, Dependency[]>,
  rules: readonly StageRule[],
): void {
  const all = [...steps.values()];
  const owned = ownedFinder(rules.length > 0 ? all : [], steps);
  const needs = (step: Step) => [
    ...(edges.get(step) ?? []).map(({ on }) => on),
    ...step.item.uidLinks.flatMap(({ target }) => steps.get(target ?? "") ?? []),
  ];

  for (const step of all) step.stage = rules.length;
  for (const [index, rule] of rules.entries()) {
    const matched = all.filter(({ item, stage }) => item.stage === index && stage > index);
    // A held object has to be released before the gate, and so has to be whole by then.
    const held = rule.waitFor ? matched.filter(({ item }) => item.hold) : [];
    const theirs = reachable(held, (step) => owned(step).filter(({ item }) => item.stage === undefined));
    const members = reachable([...matched, ...theirs], (step) => needs(step).filter(({ stage }) => stage > index));
    for (const step of members) step.stage = Math.min(step.stage, index);
  }
}

/** Finds those of the candidates that a step's object owns. */
export function ownedFinder(candidates: readonly Step[], steps: ReadonlyMap<string, Step>): (owner: Step) => Step[] {
  const owned = new Map<Step, Step[]>();
  for (const step of candidates) for (const owner of ownersOf(step, steps)) append(owned, owner, step);
  return (owner) => owned.get(owner) ?? [];
}

/** Gives each step the phase of its kind, or that of a step which it cannot do without. `ordered` has dependencies first. */
export function assignPhases(ordered: readonly Step[]): void {
  for (const step of ordered) enterPhase(step, kindRule(step.item.resource).role ?? "data");
  // What a workload owns comes after it, and so after the quotas too.
  const afterLimits = ordered.filter(({ item, phase }) => phase > PHASES.indexOf("limit") && !item.skip);
  const limited = new Set(afterLimits.map(({ item }) => `${item.resource}/${item.namespace}`));
  for (const step of ordered) {
    const wouldRefuse = step.item.exceeds?.some((resource) => limited.has(`${resource}/${step.item.namespace}`));
    enterPhase(step, wouldRefuse ? "exceeded limit" : (PHASES[step.phase] as Phase));
  }
}

function enterPhase(step: Step, earliest: Phase): void {
  step.phase = PHASES.indexOf(earliest);
  for (const { on, blocks } of step.after)
    if (blocks && on.stage === step.stage) step.phase = Math.max(step.phase, on.phase);
}

export function startsPods(step: Step): boolean {
  return writes(step) && ["pod", "workload"].includes(kindRule(step.item.resource).role ?? "");
}

const ROLLED_OUT = ["deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch"];

/** Whether a gate has anything to wait for in this object. */
export function canBeReady({ item }: Step, archived: KubeObject, { crd, hasStatus }: Serving): boolean {
  if (isBuiltin(item.resource)) return ROLLED_OUT.includes(item.resource);
  // Nothing will reconcile an object that was paused on purpose.
  if (item.hold && hasValuesOf(archived, item.hold)) return false;
  const conditions = listAt(archived, "status", "conditions");
  if (conditions.length > 0) return conditions.some((condition) => textAt(condition, "type") === "Ready");

  const root = schemaOfCrd(crd, item.version);
  const status = getAt(root, ["properties", "status"]);
  const isOpen = getAt(status ?? root, ["x-kubernetes-preserve-unknown-fields"]) === true;
  const mayHaveConditions = getAt(status, ["properties", "conditions"]) !== undefined || (hasStatus && isOpen);
  const { observedGeneration: _, ...reported } = (archived.status ?? {}) as Record<string, unknown>;
  return mayHaveConditions && isEmpty(reported);
}
