import pMap from "p-map";
import type { Archive } from "../../archive/archive.js";
import type { Cluster } from "../../model/cluster.js";
import type { Journal } from "../../model/events.js";
import type { Target } from "../adapt/target.js";
import type { PlanInput } from "../plan/decide.js";
import { unwantedRevisions } from "../plan/history.js";
import { expectedAnswer, isTolerated, outcomeOf } from "../plan/outcome.js";
import { alignRecords } from "../plan/records.js";
import { type Decision, type Decisions, type Finding, withFindings } from "../plan/step.js";
import { admittingOnce } from "./admit-once.js";
import { checkAggregatedApis } from "./aggregated-apis.js";
import { checkCertificates } from "./certificates.js";
import { checkCustomResources } from "./custom-resources.js";
import { dryRunCreate, dryRunUpdates } from "./dry-runs.js";
import { checkDyingClaims } from "./dying-claims.js";
import { checkManagedClaims } from "./managed-claims.js";
import { checkMappedVersions } from "./mapped-versions.js";
import { checkNamespaces } from "./namespaces.js";
import { checkPermissions } from "./permissions.js";
import { checkPodSecurity } from "./pod-security.js";
import { checkWebhooks } from "./webhooks.js";

/**
 * Revises the decisions by asking the target, which stores nothing for it. Creates are asked about only for a plan that
 * is shown: any other run finds out by trying.
 */
export async function preflight(
  target: Target,
  first: Decisions,
  input: PlanInput,
  { archive, isShown }: { archive: Archive; isShown: boolean },
  journal: Journal,
): Promise<Decisions> {
  const { discovery } = target;
  const cluster = admittingOnce(target.cluster, input.items, discovery);
  let decisions = first;
  const revise = async (check: (all: Decision[]) => Finding[] | Promise<Finding[]>) => {
    decisions = withFindings(decisions, await check([...decisions.values()]));
  };
  const creates = (all: Decision[]) => all.filter((one) => one.action === "create" && !one.predictedFailure);

  await revise((all) => checkMappedVersions(cluster, all, input));
  await revise((all) => checkCertificates(cluster, all, input, journal));
  await revise((all) => checkNamespaces(cluster, all, input));
  await revise((all) => dryRunUpdates(cluster, all, input, journal));
  await revise(() => alignRecords(decisions, input));
  await revise((all) => checkManagedClaims(target, archive, all, input));
  await revise((all) => checkDyingClaims(target, all));
  await revise((all) => all.flatMap(withSavedPolicy));
  if (isShown || [...decisions.values()].some(({ action }) => action === "update")) {
    await revise((all) => checkPermissions(cluster, creates(all)));
    await revise((all) => checkAggregatedApis(all, discovery));
    await revise((all) => checkWebhooks(cluster, creates(all), input));
    await revise((all) => checkDenials(cluster, creates(all), input));
    await revise(() => checkCustomResources(target, decisions, input));
  }
  await revise((all) => all.flatMap((decision) => tolerated(decision, journal)));
  await revise(() => unwantedRevisions(decisions));
  await revise(() => checkPodSecurity(target, decisions, input.items));
  return decisions;
}

/** A volume that lacks only its saved policy still has a write to come. */
function withSavedPolicy({ item, action }: Decision): Finding[] {
  return item.savedPolicy && action === "unchanged" ? [{ id: item.id, action: "finish" }] : [];
}

/** Only a denial that a rule expects is taken as final: any other may depend on what is yet to be written. */
async function checkDenials(cluster: Cluster, creates: readonly Decision[], { items }: PlanInput): Promise<Finding[]> {
  const ask = async ({ item }: Decision) => {
    const predictedFailure = await dryRunCreate(cluster, item, items);
    return predictedFailure && isTolerated(item, predictedFailure) ? [{ id: item.id, predictedFailure }] : [];
  };
  const candidates = creates.filter(({ item }) => item.tolerates);
  return (await pMap(candidates, ask, { concurrency: cluster.concurrency })).flat();
}

/** What is shown as skipped is not tried. */
function tolerated(decision: Decision, journal: Journal): Finding[] {
  if (!decision.predictedFailure) return [];
  const { id, outcome, reason } = outcomeOf(decision, expectedAnswer(decision));
  if (outcome !== "skipped") return [];
  journal.warn("denial-tolerated", `${id} is not restored: ${reason}`, id);
  return [{ id, action: "skip", reason }];
}
