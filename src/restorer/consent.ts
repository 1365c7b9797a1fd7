import { env } from "node:process";
import type { Manifest } from "../archive/format.js";
import type { RecipientOptions } from "../archive/keys.js";
import { readRecipients, recipientsOf } from "../archive/keys.js";
import { readClusterFacts } from "../collector/cluster-facts.js";
import type { ClusterOptions } from "../kube/options.js";
import type { Cluster } from "../model/cluster.js";
import { KubestowError, UsageError } from "../model/errors.js";
import type { Journal, PlanReport } from "../model/events.js";
import { count, shellWord } from "../model/words.js";
import { openStore } from "../store/open-store.js";
import { newManifest, saveArchive } from "../store/save-archive.js";
import { forecast } from "./forecast.js";
import type { PlannedRestore } from "./planning.js";
import { atStake, undoContent } from "./undo.js";

/** For runs that may change or delete objects which exist. The recipients are those of the undo archive. */
export interface ConsentOptions extends RecipientOptions, ClusterOptions {
  /** Go ahead without asking. */
  yes?: boolean | undefined;
  /** Asked instead. With neither, such a run fails before it writes. */
  confirm?: ((plan: PlanReport) => Promise<boolean>) | undefined;
  /** Where the earlier state is saved. Default: the current folder. */
  undoStore?: string | undefined;
  identityFiles?: string[] | undefined;
}

/** The earlier state of what a run changed or deleted. */
export interface Undo {
  archive: string;
  /** Puts that state back, and removes what the run created. */
  command: string;
}

function isAtStake(planned: PlannedRestore): boolean {
  const { changed, deleted } = atStake(planned);
  return changed + deleted > 0;
}

/** Shows a plan that would change or delete something, and fails unless the user agrees to it. */
export async function obtainConsent(
  cluster: Cluster,
  planned: PlannedRestore,
  options: ConsentOptions,
  journal: Journal,
  known?: PlanReport,
): Promise<void> {
  if (!isAtStake(planned)) return;
  const plan = known ?? (await forecast(cluster, planned));
  journal.emit({ type: "plan", plan });
  if (options.yes || (await options.confirm?.(plan))) return;
  if (options.confirm) throw new KubestowError("declined", "stopped, with nothing written");
  const { changed, deleted } = atStake(planned);
  const acts = [
    changed > 0 && `change ${count(changed, "existing object")}`,
    deleted > 0 && `delete ${count(deleted, "object")}`,
  ];
  const hint = "pass --yes to go ahead, --dry-run to see the plan, or --existing skip to leave existing objects alone";
  throw new UsageError(
    "confirmation-needed",
    `this would ${acts.filter(Boolean).join(" and ")}, and there is nobody to ask`,
    { hint },
  );
}

/** Checks that the earlier state can be saved, if it needs to be. Returns the function that saves it. */
export async function prepareUndo(
  cluster: Cluster,
  planned: PlannedRestore,
  restored: { manifest: Manifest; identities: readonly string[] },
  options: ConsentOptions,
): Promise<(() => Promise<Undo>) | undefined> {
  const given = await readRecipients(options.recipients ?? [], options.recipientsFiles ?? []);
  if (!isAtStake(planned)) return undefined;
  const own = await recipientsOf(restored.identities);
  const recipients = given.length > 0 ? given : own;
  const identityFiles = own.some((key) => recipients.includes(key)) ? options.identityFiles : undefined;
  if (recipients.length === 0) {
    const hint = "pass -r or -i; `kubestow keygen FILE` makes a key";
    throw new UsageError(
      "missing-recipient",
      "the earlier state of what this changes is saved first, and there is no key to encrypt it to",
      { hint },
    );
  }
  const store = await openStore(options.undoStore ?? ".", env, options.signal);
  return async () => {
    const facts = await readClusterFacts(cluster, undefined).catch(() => readClusterFacts(cluster, "unknown"));
    const { set, objects, closing } = undoContent(planned, restored.manifest);
    async function* batches() {
      yield objects;
    }
    const content = {
      manifest: newManifest({ purpose: "undo", cluster: facts, set }),
      batches: batches(),
      close: () => closing,
    };
    const { location } = await saveArchive(store, content, { recipients }, options.signal);
    return { archive: location, command: undoCommand(location, { ...options, identityFiles }) };
  };
}

function undoCommand(
  location: string,
  { identityFiles, kubeconfig, context, stateNamespace, yes }: ConsentOptions,
): string {
  const flag = (name: string, value: string | undefined) => (value === undefined ? [] : [name, value]);
  const words = [
    ...["kubestow", "restore", location, "--prune"],
    ...(identityFiles?.length ? identityFiles : ["IDENTITY_FILE"]).flatMap((file) => flag("-i", file)),
    ...[
      ...flag("--kubeconfig", kubeconfig),
      ...flag("--context", context),
      ...flag("--state-namespace", stateNamespace),
    ],
    ...(yes ? ["--yes"] : []),
  ];
  return words.map(shellWord).join(" ");
}

/** The options for a second plan, after the user has agreed to a first: it is asked about only if it puts more at stake. */
export function agreedTo(first: PlanReport, { confirm }: ConsentOptions): Pick<ConsentOptions, "confirm"> {
  const changed = ({ stages }: PlanReport) =>
    stages.flatMap(({ objects }) => objects.filter(({ action }) => action === "update"));
  const agreed = new Set(changed(first).map(({ id }) => id));
  return { confirm: confirm && (async (plan) => changed(plan).every(({ id }) => agreed.has(id)) || confirm(plan)) };
}
