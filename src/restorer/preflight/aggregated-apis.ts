import type { Discovery } from "../../model/cluster.js";
import { API_SERVICES, splitResource } from "../../model/id.js";
import { kindRule } from "../kinds/index.js";
import { type Plan, type Step, writes } from "../plan/step.js";

/** Marks the creates whose server is down in the target, unless the restore writes something that could bring it up. */
export function checkAggregatedApis(creates: readonly Step[], plan: Plan, { unavailableGroups }: Discovery): void {
  const mayHelp = ({ item: { resource } }: Step) =>
    [API_SERVICES, "services", "pods"].includes(resource) || kindRule(resource).role === "workload";
  if (unavailableGroups.length === 0 || [...plan.steps.values()].some((step) => writes(step) && mayHelp(step))) return;
  for (const step of creates) {
    const { group } = splitResource(step.item.resource);
    if (unavailableGroups.includes(group)) step.doubt ??= `the target's server for ${group} does not answer`;
  }
}
