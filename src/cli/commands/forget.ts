import type { Command } from "commander";
import { dryRunFlag, yesFlag } from "../flag-groups.js";
import { examples, type Flags, subcommand } from "../flags.js";
import { forgetLines } from "../render/archives.js";
import { retentionFlags, retentionOptions } from "../retention-flags.js";
import type { Session } from "../session.js";
import { queryFlags } from "./list.js";

export function defineForget(program: Command, session: Session): void {
  subcommand(program, "forget", "Remove the archives that a retention policy does not keep; needs no key", [
    queryFlags(),
    retentionFlags(),
    // It never asks, and accepts --yes from scripts that always pass it.
    [dryRunFlag(), yesFlag().hideHelp()],
  ])
    .addHelpText(
      "after",
      examples("kubestow forget --store s3://backups/prod --keep-daily 7 --keep-weekly 4 --dry-run"),
    )
    .action(async (flags: Flags) => {
      const { forget } = await import("../../operations/forget.js");
      const { store, set, clusterId, dryRun } = flags;
      const options = { store, set, clusterId, dryRun, ...retentionOptions(flags) };
      await session.run((wiring) => forget({ ...options, ...wiring }), forgetLines);
    });
}
