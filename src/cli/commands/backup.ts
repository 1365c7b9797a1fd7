import type { Command } from "commander";
import { count } from "../../model/words.js";
import type { BackupReport } from "../../operations/backup.js";
import * as group from "../flag-groups.js";
import { examples, type Flags, subcommand } from "../flags.js";
import { verdict } from "../render/restore.js";
import { byteSize, type Line } from "../render/terminal.js";
import type { Session } from "../session.js";

export function defineBackup(program: Command, session: Session): void {
  subcommand(program, "backup", "Snapshot what a set selects into one encrypted archive; only reads the cluster", [
    group.selectionFlags(),
    group.recipientFlags("the archive"),
    group.destinationFlags(),
    group.clusterFlags(),
  ])
    .addHelpText(
      "after",
      examples(
        "kubestow backup --set rancher-full -R recipient.txt --store backups",
        "kubestow backup --set cluster --namespace 'shop-*' -r age1... -o json",
      ),
    )
    .action(async (flags: Flags) => {
      const { backup } = await import("../../operations/backup.js");
      const options = {
        ...group.selectionOptions(flags),
        ...group.recipientOptions(flags),
        ...group.destinationOptions(flags),
      };
      await session.run((wiring) => backup({ ...options, ...wiring }), backupLines);
    });
}

function backupLines(report: BackupReport): Line[] {
  const { counts, resources, size, pointInTime, archive } = report;
  const amount = `${count(counts.objects, "object")} of ${count(Object.keys(resources).length, "kind")}, ${byteSize(size)}`;
  return [verdict("Backup", report, `${amount}${pointInTime ? ", at one point in time" : ""}`), archive];
}
