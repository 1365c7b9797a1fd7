import { withCluster } from "../kube/options.js";
import { Journal } from "../model/events.js";
import type { ConsentOptions } from "../restorer/consent.js";
import { forecast } from "../restorer/forecast.js";
import { applyPlan, dryRunReport, type RestoreReport, refuseMigrationSource, withPlan } from "../restorer/restore.js";
import { readSettings, type SettingsOptions } from "../restorer/settings.js";
import { type ArchiveOptions, withArchive } from "../store/open-archive.js";

export interface RestoreOptions extends ArchiveOptions, SettingsOptions, ConsentOptions {
  /** Report the plan, and write nothing. */
  dryRun?: boolean | undefined;
  /** Leave the holds in force, for `release`. */
  keepHeld?: boolean | undefined;
}

/** Replays an archive into a cluster, in dependency order. Running it again finishes an interrupted run. */
export async function restore(options: RestoreOptions): Promise<RestoreReport> {
  const journal = new Journal(options.onEvent);
  const settings = await readSettings(options);
  return withArchive(options, journal, (archive) =>
    withCluster(options, (cluster) =>
      withPlan(cluster, archive, settings, journal, async (planned) => {
        refuseMigrationSource(planned);
        if (options.dryRun) return dryRunReport(archive.location, await forecast(cluster, planned), journal);
        return applyPlan(
          cluster,
          archive,
          planned,
          options,
          { keepHeld: options.keepHeld ?? false, signal: options.signal },
          journal,
        );
      }),
    ),
  );
}
