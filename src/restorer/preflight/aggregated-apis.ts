import { type Discovery, isUnavailable } from "../../model/cluster.js";
import { Failure } from "../../model/failure.js";
import { API_SERVICES, CRDS } from "../../model/id.js";
import { startsPods } from "../plan/stages.js";
import { type Decision, type Finding, writes } from "../plan/step.js";

/** The creates whose server is down in the target, unless the restore writes something that could bring it up. */
export function checkAggregatedApis(decisions: readonly Decision[], discovery: Discovery): Finding[] {
  const mayHelp = (one: Decision) =>
    startsPods(one) || (writes(one) && [API_SERVICES, CRDS, "services"].includes(one.item.resource));
  if (discovery.unavailableVersions.length === 0 || decisions.some(mayHelp)) return [];
  return decisions
    .filter(({ item, action }) => action === "create" && isUnavailable(discovery, item))
    .map(({ item: { id, resource } }) => ({
      id,
      predictedFailure: new Failure(`the target's server for ${resource} does not answer`),
    }));
}
