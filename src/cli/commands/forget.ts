import type { Command } from "commander";
import { forgetLines } from "../render/archives.js";
import { dryRunFlag, idleYesFlag, queryFlags, retentionFlags, retentionOptions } from "../shared/flag-groups.js";
import { examples, type Flags, flag, subcommand } from "../shared/flags.js";
import type { Session } from "../shared/session.js";

export function defineForget(program: Command, session: Session): void {
  subcommand(program, "forget", "Remove the archives that a retention policy does not keep; needs no key", [
    queryFlags(),
    retentionFlags(),
    [dryRunFlag(), idleYesFlag()],
    [
      flag("--kubeconfig <file>", "the cluster that has the archives' volume snapshots, as in kubectl"),
      flag("--context <name>", "the same"),
    ],
  ])
    .addHelpText(
      "after",
      examples("kubestow forget --store s3://backups/prod --keep-daily 7 --keep-weekly 4 --dry-run"),
    )
    .action(async (flags: Flags) => {
      const { forget } = await import("../../operations/forget.js");
      const { store, set, clusterId, dryRun, kubeconfig, context } = flags;
      const options = { store, set, clusterId, dryRun, kubeconfig, context, ...retentionOptions(flags) };
      await session.run((wiring) => forget({ ...options, ...wiring }), forgetLines);
    });
}
