import { outOfReach } from "../../collector/unknown-names.js";
import { textAt } from "../../json/path.js";
import type { ClusterOptions } from "../../kube/options.js";
import { BUILTIN_TYPES } from "../../model/builtin-types.js";
import { Journal } from "../../model/events.js";
import type { Report } from "../../model/report.js";
import { ignoringCodes } from "../../model/system-errors.js";
import { readTextFile } from "../../model/text-file.js";
import { likely } from "../../model/words.js";
import { builtinSetPath } from "../../resourceset/catalogue.js";
import { inFull } from "../../resourceset/glob.js";
import { loadRules } from "../../resourceset/load.js";
import { loadWithWarnings } from "../../resourceset/load-with-warnings.js";
import { ownSelectors } from "../../resourceset/own-rules.js";
import type { Rule } from "../../resourceset/schema.js";
import { resourceMatcher } from "../../resourceset/selector.js";
import { YamlFile } from "../../resourceset/yaml-file.js";
import { lintFields } from "./lint-fields.js";
import { withOptionalCluster } from "./optional-cluster.js";

const KINDS = ["ResourceSet", "RestoreRules"];

export interface LintOptions extends ClusterOptions {
  /** Ask no cluster for its kinds and their fields. */
  offline?: boolean | undefined;
}

export interface LintReport extends Report {
  file: string;
  /** The cluster in which its paths were looked up. */
  server?: string | undefined;
  /** What could not be looked up, and why. */
  unchecked: string[];
}

/**
 * Checks a set or a rules file. What is invalid throws; what is merely suspect is a warning. A field or a kind that
 * the cluster should have and lacks makes it incomplete.
 */
export async function lintSet(specifier: string, options: LintOptions): Promise<LintReport> {
  const journal = new Journal(options.onEvent);
  const rules = await ownRulesOf(specifier, journal);
  const checked = await withOptionalCluster(
    options,
    async (cluster) => ({ server: cluster.server, unchecked: await lintFields(specifier, cluster, journal) }),
    (error) => {
      // Having no kubeconfig is usual where files are checked.
      if (error.code !== "invalid-kubeconfig")
        journal.warn("no-cluster", `Checked as with --offline: ${error.message}`);
    },
  );
  for (const rule of rules) {
    // A cluster knows better which kinds there are.
    if (!checked) guessAtKinds(rule, journal);
    for (const word of inFull(rule.resources))
      for (const { code, message } of outOfReach(rule, word, BUILTIN_TYPES)) journal.quote({ code, message });
  }
  const { server, unchecked = ["whether its paths exist, which takes a cluster"] } = checked ?? {};
  return { result: journal.result, file: specifier, server, unchecked, warnings: journal.warnings };
}

async function ownRulesOf(specifier: string, journal: Journal): Promise<Rule[]> {
  if (await isRulesFile(specifier)) return ownSelectors(await loadRules(specifier), specifier);
  const { set } = await loadWithWarnings(specifier, journal);
  if (set.include.length === 0)
    journal.quote({ code: "nothing-selected", message: "the set has no include rule, so it takes nothing" });
  const own = [...set.include, ...set.exclude].filter(({ origin }) => origin.startsWith(`${set.name}@`));
  return [...own, ...(await ownSelectors(set.restore, `the set ${set.name}`))];
}

async function isRulesFile(specifier: string): Promise<boolean> {
  const text = builtinSetPath(specifier)
    ? undefined
    : await readTextFile(specifier, "the file").catch(ignoringCodes("unreadable-file"));
  if (text === undefined) return false;
  const file = new YamlFile(specifier, text, "invalid-set");
  const kind = textAt(file.value(), "kind") ?? "";
  // A set may come in a List, as kubectl prints it.
  if (KINDS.includes(kind) || kind.endsWith("List")) return kind === "RestoreRules";
  const guess = kind && likely(kind, KINDS);
  throw file.errorAt(["kind"], `expected ${KINDS.join(" or ")}`, guess ? `did you mean ${guess}?` : undefined);
}

function guessAtKinds({ resources, origin }: Rule, journal: Journal): void {
  for (const word of inFull(resources)) {
    const types = BUILTIN_TYPES.filter(resourceMatcher([word]));
    const guess =
      types.length === 0 &&
      likely(
        word,
        BUILTIN_TYPES.map(({ resource }) => resource),
      );
    if (guess && guess.includes(".") === word.includes(".")) {
      journal.quote({
        code: "unknown-resource",
        message: `${origin}: Kubernetes itself has no ${word}; did you mean ${guess}?`,
      });
    }
  }
}
