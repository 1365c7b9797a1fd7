import { type Discovery, isUnavailable } from "../../model/cluster.js";
import { API_SERVICES, CRDS } from "../../model/id.js";
import { startsPods } from "../plan/stages.js";
import { type Plan, type Step, writes } from "../plan/step.js";

/** Marks the creates whose server is down in the target, unless the restore writes something that could bring it up. */
export function checkAggregatedApis(creates: readonly Step[], plan: Plan, discovery: Discovery): void {
  const mayHelp = (step: Step) =>
    startsPods(step) || (writes(step) && [API_SERVICES, CRDS, "services"].includes(step.item.resource));
  if (discovery.unavailableVersions.length === 0 || [...plan.steps.values()].some(mayHelp)) return;
  for (const step of creates.filter(({ item }) => isUnavailable(discovery, item)))
    step.predictedFailure ??= `the target's server for ${step.item.resource} does not answer`;
}
