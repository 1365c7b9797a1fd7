import type { Archive } from "../archive/archive.js";
import type { LiveObjects } from "../collector/live-objects.js";
import { belongsTo } from "../holds/hold.js";
import { HoldRecord, type RecordedHold } from "../holds/record.js";
import type { Cluster } from "../model/cluster.js";
import { UsageError } from "../model/errors.js";
import type { Journal } from "../model/events.js";
import { describeFilter } from "../model/filter-flags.js";
import { age } from "../model/words.js";
import { pruneTest } from "../prune/extras.js";
import { LAST_STAGE } from "../resourceset/restore-rules.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import { adaptItems } from "./adapt/adapt.js";
import { findDestination } from "./adapt/destination.js";
import { neverReplaceTest } from "./adapt/replacements.js";
import { Target } from "./adapt/target.js";
import { buildPlan, type PlannedRestore } from "./build-plan.js";
import { checkFilterValues, checkRuleNames } from "./mistakes.js";
import { joinNamespaces, requireNamespaceLabels } from "./namespaces.js";
import { effectiveRules, prepareArchive } from "./prepare/archive.js";
import { NamespaceMap } from "./prepare/namespace-map.js";
import { inheritFromOwners } from "./prepare/outside-filter.js";
import { withSafeSkips } from "./provided-skips.js";
import { refuseOtherCluster, refuseUnsafePrune } from "./refusals.js";
import { refuseBadPlan, warnOfPlan } from "./review-plan.js";
import type { RestoreSettings } from "./settings.js";
import { survey } from "./survey/survey.js";

/** Works out what a restore would do. Changes nothing in the target. */
export async function withPlan<T>(
  cluster: Cluster,
  archive: Archive,
  settings: RestoreSettings,
  journal: Journal,
  use: (planned: PlannedRestore) => Promise<T>,
): Promise<T> {
  const { set, purpose } = archive.manifest;
  if (settings.prune) refuseUnsafePrune(archive);
  if (purpose === "undo") await refuseOtherCluster(cluster, archive);
  noteArchive(archive, journal);
  journal.phase("planning");
  const [discovery, record] = await Promise.all([
    cluster.discover(),
    HoldRecord.loadIfAllowed(cluster, settings.stateNamespace),
  ]);
  archive.objects.adoptPlurals(discovery.types);
  // The trial of a migration has done this, before the source was held.
  if (!settings.migration || settings.dryRun) await checkRuleNames(cluster, discovery, archive, settings, journal);
  if (!settings.prune) checkFilterValues(settings.filter, archive, discovery.types);
  const expected = await findDestination(cluster, discovery, archive, settings, journal);
  const allRules = await effectiveRules(set.restore, settings, expected.isCopy);
  const lastStage = lastStageOf(allRules, settings.until);
  await joinNamespaces(cluster, discovery.types.all, archive, allRules, settings.namespaces);
  const { rules, providedSkips } = await withSafeSkips({ cluster, discovery, archive, settings }, allRules);
  const { items, mapper } = await prepareArchive(archive, rules, settings, discovery.types.all, journal);
  requireNamespaceLabels(archive, rules, items);

  const namespaces = new NamespaceMap(settings.namespaces);
  const live = await survey(cluster, discovery, items.all, neverReplaceTest(items, rules));
  try {
    const { existing, maps, isRerun = false } = settings;
    const target = new Target(cluster, discovery, live, holdsInForce(record, live));
    const destination = await adaptItems({
      archive,
      items,
      rules,
      namespaces,
      maps,
      target,
      destination: expected,
      existing,
      filter: settings.filter,
      prunes: settings.prune ? pruneTest({ ...settings, archive, rules }, discovery) : undefined,
      journal,
    });
    // What a migration leaves out may be in use in the target.
    if (settings.filter && !destination.isCopy && !destination.isMigration)
      await target.lookUp(inheritFromOwners(archive, items, rules, namespaces, mapper));
    const input = { items, live, holds: target.holds, rules, existing, isRerun, destination };
    const plan = await buildPlan(target, archive, input, { ...settings, lastStage }, journal);
    const planned = { plan, input, discovery, record, archive };
    await refuseBadPlan(planned, settings);
    await warnOfPlan(planned, { target, settings, providedSkips }, journal);
    return await use(planned);
  } finally {
    live.close();
  }
}

function noteArchive({ manifest: { createdAt, cluster, set, filter } }: Archive, journal: Journal): void {
  journal.note(`archive: ${set.name}@${set.version}, ${age(createdAt)} old (${createdAt})`);
  if (filter) journal.note(`         narrowed by ${describeFilter(filter)}`);
  journal.note(`source:  cluster ${cluster.id} at ${cluster.server} (${cluster.version})`);
}

/** The recorded holds, less those whose object has been replaced by another of the same name. */
function holdsInForce({ holds }: HoldRecord, live: LiveObjects): Map<string, RecordedHold> {
  const isInForce = (hold: RecordedHold) => {
    const present = live.get(hold.id);
    return !present || belongsTo(hold, live.read(present));
  };
  return new Map([...holds].filter(([, hold]) => isInForce(hold)));
}

function lastStageOf({ stages }: RestoreRules, until: string | undefined): number {
  const names = [...stages.map(({ name }) => name), LAST_STAGE];
  const index = until === undefined ? stages.length : names.lastIndexOf(until);
  if (index >= 0) return index;
  throw new UsageError("unknown-stage", `there is no stage "${until}"`, { hint: `the stages are ${names.join(", ")}` });
}
