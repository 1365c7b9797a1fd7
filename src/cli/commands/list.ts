import type { Command } from "commander";
import { listLines } from "../render/archives.js";
import { queryFlags } from "../shared/flag-groups.js";
import { examples, type Flags, flag, subcommand } from "../shared/flags.js";
import type { Session } from "../shared/session.js";

export function defineList(program: Command, session: Session): void {
  subcommand(program, "list", "List a store's archives, newest first; needs no key", [
    queryFlags(),
    [flag("--before <time>", "only archives from before this date or time (UTC)")],
  ])
    .addHelpText("after", examples("kubestow list --store s3://backups/prod", "kubestow list --set cluster -o json"))
    .action(async ({ store, set, clusterId, before }: Flags) => {
      const { list } = await import("../../operations/list.js");
      await session.run((wiring) => list({ store, set, clusterId, before, ...wiring }), listLines);
    });
}
