import type { Archive } from "../archive/archive.js";
import { HoldRecord } from "../holds/record.js";
import type { JsonMap } from "../json/json.js";
import type { Cluster, Discovery } from "../model/cluster.js";
import { UsageError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import { parseId } from "../model/id.js";
import { type PrunePlan, planPrune } from "../prune/prune.js";
import type { ObjectFilter } from "../resourceset/filter.js";
import { type KubernetesRules, loadKubernetesRules } from "../resourceset/kubernetes-rules.js";
import { loadManagers } from "../resourceset/managers.js";
import { combineRules, LAST_STAGE } from "../resourceset/restore-rules.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import type { ExistingPolicy, Situation } from "./plan/decide.js";
import { buildPlan, withHolds } from "./plan/plan.js";
import type { Plan } from "./plan/step.js";
import { checkGates } from "./preflight/gates.js";
import { checkFields } from "./preflight/unknown-fields.js";
import { dryRunUpdates } from "./preflight/updates.js";
import { NamespaceMap } from "./prepare/namespace-map.js";
import { Patcher } from "./prepare/patches.js";
import { prepareItems } from "./prepare/prepare.js";
import { survey } from "./survey/survey.js";
import { warnOfArchive } from "./warnings.js";

export interface RestoreSettings {
  /** The user's own rules, which apply after the archive's. */
  rulesFiles: { path: string; rules: RestoreRules }[];
  variables: JsonMap;
  namespaces: ReadonlyMap<string, string>;
  filter: ObjectFilter | undefined;
  existing: ExistingPolicy;
  prune: boolean;
  until: string | undefined;
  stateNamespace: string;
  /** Whether stages wait for their gates. */
  gates: boolean;
}

/** A plan, and all that it was made from. Close `situation.live` after use. */
export interface PlannedRestore {
  plan: Plan;
  situation: Situation;
  discovery: Discovery;
  record: HoldRecord;
  pruning: PrunePlan | undefined;
  /** The index of the last stage to run. */
  lastStage: number;
  targetVersion: string;
}

/** Works out what a restore would do. Changes nothing in the target. */
export async function planRestore(
  cluster: Cluster,
  archive: Archive,
  settings: RestoreSettings,
  journal: Journal,
): Promise<PlannedRestore> {
  const [kubernetes, managers] = await Promise.all([loadKubernetesRules(), loadManagers()]);
  const rules = effectiveRules(archive, settings, kubernetes);
  const lastStage = lastStageOf(rules, settings.until);
  const patchers = patchersOf(archive, settings);
  const targetVersion = await cluster.version();
  const [discovery, record] = await Promise.all([
    cluster.discover(),
    HoldRecord.loadIfAllowed(cluster, settings.stateNamespace),
  ]);
  archive.objects.adoptPlurals(discovery.types);
  const chosen = chosenIds(archive, settings);

  const namespaces = new NamespaceMap(settings.namespaces);
  const items = prepareItems({
    archive,
    rules,
    patchers: patchers.all,
    namespaces,
    kubernetes,
    managers,
    chosen,
    targetTypes: discovery.types.all,
    journal,
  });
  const idle = patchers.own.find(({ used }) => !used);
  if (idle)
    throw new UsageError("patch-unused", `${idle.origin} matches nothing in the archive`, {
      hint: "check its selector and its values",
    });

  const leftOut = archive.closing.leftOut.map(({ id, target }) => ({
    id: namespaces.id(parseId(id)),
    target: namespaces.id(parseId(target)),
  }));
  const live = await survey(
    cluster,
    discovery,
    items.all,
    leftOut.map(({ target }) => target),
  );
  try {
    const situation = { items, live, holds: record.holds, rules, existing: settings.existing };
    const plan = buildPlan(situation, discovery);
    warnOfArchive(archive, plan, leftOut, live, journal);
    await checkFields(cluster, plan, items, isOlder(targetVersion, archive.manifest.cluster.version), journal);
    await dryRunUpdates(cluster, [...plan.steps.values()], situation);
    await checkGates(cluster, plan, items, discovery, journal);
    const request = {
      archive,
      rules,
      filter: settings.filter,
      kubernetes,
      managers: managers.managers,
      plan,
      stateNamespace: settings.stateNamespace,
      bodies: live.bodies,
    };
    const pruning = settings.prune ? await planPrune(cluster, request, journal) : undefined;
    return {
      plan: withHolds(plan, situation, Boolean(pruning?.deletions.length)),
      situation,
      discovery,
      record,
      pruning,
      lastStage,
      targetVersion,
    };
  } catch (error) {
    live.close();
    throw error;
  }
}

function effectiveRules(
  { manifest }: Archive,
  { rulesFiles, filter, gates }: RestoreSettings,
  kubernetes: KubernetesRules,
): RestoreRules {
  const rules = combineRules([
    { holds: kubernetes.holds },
    manifest.set.restore,
    ...rulesFiles.map((file) => file.rules),
  ]);
  const stages = gates && !filter ? rules.stages : rules.stages.map((stage) => ({ ...stage, waitFor: undefined }));
  // Whoever brings back one object does not expect the cluster's controllers to stop for it.
  return { ...rules, stages, controllers: filter ? [] : rules.controllers };
}

function lastStageOf({ stages }: RestoreRules, until: string | undefined): number {
  const names = [...stages.map(({ name }) => name), LAST_STAGE];
  const index = until === undefined ? stages.length : names.lastIndexOf(until);
  if (index < 0)
    throw new UsageError("unknown-stage", `there is no stage "${until}"`, {
      hint: `the stages are ${names.join(", ")}`,
    });
  return index;
}

function patchersOf(
  { manifest: { set } }: Archive,
  { rulesFiles, variables }: RestoreSettings,
): { all: Patcher[]; own: Patcher[] } {
  const of = (rules: RestoreRules, source: string) =>
    rules.patches.map((patch, index) => new Patcher(patch, `patches[${index}] of ${source}`, variables));
  const own = rulesFiles.flatMap(({ path, rules }) => of(rules, path));
  return { all: [...of(set.restore, `the set ${set.name}`), ...own], own };
}

function chosenIds({ objects }: Archive, { filter, namespaces }: RestoreSettings): Set<string> | undefined {
  const entries = [...objects.entries.values()];
  for (const name of namespaces.keys()) {
    if (entries.some((entry) => (entry.resource === "namespaces" ? entry.name : entry.namespace) === name)) continue;
    throw new UsageError("no-match", `--map-namespace names ${name}, but the archive has nothing in that namespace`);
  }
  return filter && new Set(filter.choose(entries, (entry) => objects.read(entry)).map(({ id }) => id));
}

/** A version that is not known, as in another tool's archive, counts as the newest. */
function isOlder(version: string, other: string): boolean {
  const minor = (text: string) => Number(/^v?1\.(\d+)/.exec(text)?.[1] ?? Number.POSITIVE_INFINITY);
  return minor(version) < minor(other);
}
