import { env } from "node:process";
import { readIdentities, recipientsOf } from "../archive/keys.js";
import type { ArchiveKeys } from "../archive/writer.js";
import { HoldRecord } from "../holds/record.js";
import { SourceHolds } from "../holds/source.js";
import type { Cluster } from "../model/cluster.js";
import { KubestowError, messageOf, UsageError } from "../model/errors.js";
import { Journal } from "../model/events.js";
import type { Store } from "../model/store.js";
import { count, some } from "../model/words.js";
import { loadKubernetesRules } from "../resourceset/kubernetes-rules.js";
import { combineRules } from "../resourceset/restore-schema.js";
import { checkArrival } from "../restorer/arrival.js";
import { forecast } from "../restorer/forecast.js";
import type { RestoreSettings } from "../restorer/planning.js";
import { openStore } from "../store/open-store.js";
import { type BackupOptions, readArchiveKeys, writeBackup } from "./backup.js";
import { type ClusterFacts, checkClusterId, readClusterFacts } from "./cluster-facts.js";
import { agreedTo, type ConsentOptions, obtainConsent } from "./consent.js";
import { type Gathering, gatherInMemory, prepareGathering } from "./gather.js";
import { withLock } from "./locking.js";
import { type OpenArchive, withArchive } from "./open-archive.js";
import { withCluster } from "./options.js";
import { applyPlan, dryRunReport, type RestoreReport, refuseMigrationSource, withPlan } from "./restore.js";
import { readSettings, type SettingsOptions } from "./restore-settings.js";
import type { RunControl } from "./run-plan.js";
import { newManifest } from "./save-archive.js";

type SourceOptions = Pick<
  BackupOptions,
  "set" | "namespaces" | "follow" | "strict" | "store" | "clusterId" | "signKeyFile"
>;

/** `kubeconfig` and `context` name the source. */
export interface MigrateOptions extends SourceOptions, Omit<SettingsOptions, "filter" | "prune">, ConsentOptions {
  /** Files of age identities. The archive is encrypted to them, and to any further recipients. */
  identityFiles: string[];
  /** Default: the source's kubeconfig. */
  toKubeconfig?: string | undefined;
  toContext?: string | undefined;
  /** Report the plan, and write nothing on either side. */
  dryRun?: boolean | undefined;
  /** Leave the target held too, for `release`. */
  keepHeld?: boolean | undefined;
}

/** If nothing was backed up, `archive` is empty and `plan` says what would happen. */
export interface MigrateReport extends RestoreReport {
  /** The IDs of the objects that stay held in the source. */
  heldInSource: string[];
}

interface Migration {
  options: MigrateOptions;
  source: Cluster;
  target: Cluster;
  facts: ClusterFacts;
  targetUid: string;
  gathering: Gathering;
  settings: RestoreSettings;
  keys: ArchiveKeys;
  store: Store;
}

/** Each round holds what appeared during the one before; a source that never settles is not worth more. */
const MAX_BACKUPS = 5;
const CLEAN_UP_MS = 20_000;

/** Holds the source, backs it up, restores into the target, compares, and releases the target. The source stays held. */
export async function migrate(options: MigrateOptions): Promise<MigrateReport> {
  const journal = new Journal(options.onEvent);
  const { toKubeconfig = options.kubeconfig, toContext } = options;
  if (!options.toKubeconfig && !toContext)
    throw new UsageError("usage", "a migration needs a target", { hint: "pass --to-context or --to-kubeconfig" });
  checkClusterId(options.clusterId);
  const [gathering, settings] = [await prepareGathering(options, journal), await readSettings(options)];
  const keys = await keysOf(options);
  const store = await openStore(options.store ?? ".", env);
  const targetOptions = { ...options, kubeconfig: toKubeconfig, context: toContext };
  return withCluster(options, (source) =>
    withCluster(targetOptions, async (target) => {
      const [facts, { uid: targetUid = target.server }] = await Promise.all([
        readClusterFacts(source, options.clusterId),
        readClusterFacts(target, "target"),
      ]);
      if (facts.uid === targetUid || source.server === target.server) {
        throw new UsageError("same-cluster", `the target ${target.server} is the source`, {
          hint: "check --to-context and --to-kubeconfig",
        });
      }
      return run(
        { options: targetOptions, source, target, facts, targetUid, gathering, settings, keys, store },
        journal,
      );
    }),
  );
}

async function keysOf(options: MigrateOptions): Promise<ArchiveKeys> {
  const own = await recipientsOf(await readIdentities(options.identityFiles ?? []));
  if (own.length === 0)
    throw new UsageError("missing-identity", "a migration needs an identity", {
      hint: "pass -i with a file from `kubestow keygen`",
    });
  return readArchiveKeys({ ...options, recipients: [...own, ...(options.recipients ?? [])] });
}

/** First a trial from memory, so that the source is not touched for a migration that is known to fail. */
async function run(migration: Migration, journal: Journal): Promise<MigrateReport> {
  const { options, source, target, facts, gathering, settings, store } = migration;
  const trial = new Journal((event) => event.type !== "warning" && journal.emit(event));
  trial.phase(`checking ${target.server} against ${source.server}`);
  const manifest = newManifest({
    purpose: "backup",
    cluster: facts,
    set: gathering.set,
    namespaces: gathering.namespaces,
  });
  const preview = await gatherInMemory(source, gathering, manifest, trial);
  try {
    const plan = await withPlan(target, preview, settings, trial, async (planned) => {
      refuseMigrationSource(planned, facts.uid);
      const foreseen = await forecast(target, planned);
      const goesAhead = !options.dryRun && dryRunReport("", foreseen, trial).result === "complete";
      if (goesAhead) await obtainConsent(target, planned, options, journal, foreseen);
      return { foreseen, goesAhead };
    });
    for (const { code, message, id } of trial.warnings) {
      if (!plan.goesAhead || code === "controller-missing") journal.warn(code, message, id);
    }
    if (!plan.goesAhead)
      return { ...dryRunReport("", plan.foreseen, trial), heldInSource: [], warnings: journal.warnings };
    await store.checkWritable();
    const agreed = { ...migration, options: { ...options, ...agreedTo(plan.foreseen, options) } };
    return await withSourceHeld(agreed, journal, async (holds, signal) => {
      journal.phase("holding the source");
      await holds.cover(preview, signal);
      await holds.awaitQuiet(preview, signal);
      preview.objects.close();
      return transfer({ ...agreed, target: target.withSignal(signal) }, holds, signal, journal);
    });
  } finally {
    preview.objects.close();
  }
}

/** Releases the source again if the work ends short, while nothing in the target is live. */
async function withSourceHeld(
  { options, source, gathering, settings, targetUid }: Migration,
  journal: Journal,
  work: (holds: SourceHolds, signal: AbortSignal) => Promise<RestoreReport>,
): Promise<MigrateReport> {
  const { holds: builtin } = await loadKubernetesRules();
  const rules = combineRules([
    { holds: builtin },
    gathering.set.restore,
    ...settings.rulesFiles.map((file) => file.rules),
  ]);
  return withLock(
    source,
    { namespace: settings.stateNamespace, signal: options.signal },
    journal,
    async (locked, signal) => {
      const holds = new SourceHolds(
        locked,
        await HoldRecord.load(locked, settings.stateNamespace),
        rules,
        targetUid,
        journal,
      );
      const abandon = () => giveUp(holds, source.withSignal(AbortSignal.timeout(CLEAN_UP_MS)), journal);
      const report = await work(holds, signal).catch(async (error: unknown) => {
        await abandon();
        throw error;
      });
      // With --keep-held or --until too: `release` on the target can make it live at any time from now on.
      await (report.result === "complete" ? holds.handOver() : abandon());
      return { ...report, heldInSource: holds.holds.map(({ id }) => id), warnings: journal.warnings };
    },
  );
}

async function giveUp(holds: SourceHolds, source: Cluster, journal: Journal): Promise<void> {
  const released = await holds.abandon(source).catch((error: unknown) => {
    journal.warn(
      "source-held",
      `the source could not be released: ${messageOf(error)}; run \`kubestow release --force\` on it`,
    );
    return [];
  });
  const stuck = released?.filter(({ outcome }) => outcome === "failed") ?? [];
  if (!released)
    journal.warn(
      "source-held",
      "the source stays held, since part of the target is live; mend the cause and run this again",
    );
  else if (stuck.length > 0)
    journal.warn(
      "source-held",
      `${some(stuck.map(({ id }) => id))} could not be released in the source: ${stuck[0]?.reason}`,
    );
  else if (released.length > 0)
    journal.warn(
      "source-released",
      `the migration stopped, so the ${count(released.length, "hold")} on the source are lifted`,
    );
}

async function transfer(
  migration: Migration,
  holds: SourceHolds,
  signal: AbortSignal,
  journal: Journal,
): Promise<RestoreReport> {
  const { options, source } = migration;
  for (let round = 1; round <= MAX_BACKUPS; round++) {
    const { location, summary } = await writeBackup(
      { ...migration, cluster: source.withSignal(signal), signal },
      journal,
    );
    if (summary.result === "incomplete")
      throw new KubestowError("backup-incomplete", `the backup ${location} is incomplete; its warnings say why`);
    const report = await withArchive(
      { archive: location, identityFiles: options.identityFiles, signal },
      journal,
      async (archive) => {
        const isSettled = !(await holds.cover(archive, signal)) && !(await holds.awaitQuiet(archive, signal));
        return isSettled ? deliver(migration, archive, holds, signal, journal) : undefined;
      },
    );
    if (report) return report;
    journal.note("the source changed while it was being held; backing it up again");
  }
  throw new KubestowError("source-busy", "new objects that need a hold keep appearing in the source", {
    hint: "stop what creates them",
  });
}

function deliver(
  { options, target, facts, settings }: Migration,
  archive: OpenArchive,
  holds: SourceHolds,
  signal: AbortSignal,
  journal: Journal,
): Promise<RestoreReport> {
  const control: RunControl = {
    keepHeld: options.keepHeld ?? false,
    signal,
    beforeRelease: () => holds.handOver(),
    async check(steps, shop) {
      if (steps.some((step) => shop.ledger.hasFailed(step)) || journal.result === "incomplete")
        return "the migration stopped before it released anything more";
      const results = steps.flatMap((step) => shop.ledger.resultOf(step) ?? []);
      const faults = await checkArrival(shop.cluster, shop, results, { withStatus: false }, journal);
      return faults > 0 ? "the target does not match the source" : undefined;
    },
  };
  return withPlan(target, archive, settings, journal, (planned) => {
    refuseMigrationSource(planned, facts.uid);
    return applyPlan(target, archive, planned, options, control, journal);
  });
}
