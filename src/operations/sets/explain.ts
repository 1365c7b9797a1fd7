import { Snapshot } from "../../collector/snapshot.js";
import { type ClusterOptions, withCluster } from "../../kube/options.js";
import { BUILTIN_TYPES, guessPlural, isBuiltin } from "../../model/builtin-types.js";
import { KubestowError, UsageError } from "../../model/errors.js";
import { Journal } from "../../model/events.js";
import { formatId, type Identity, NAMESPACES, parseId, splitResource } from "../../model/id.js";
import type { KubeObject } from "../../model/object.js";
import type { Report } from "../../model/report.js";
import { isNamed, type ResourceType } from "../../model/resource-type.js";
import { referencesOf } from "../../resourceset/known-references.js";
import { loadKubernetesRules } from "../../resourceset/kubernetes-rules.js";
import { loadWithWarnings } from "../../resourceset/load-with-warnings.js";
import { aboutNamespaces, leavingOut, NAMESPACE_TYPE } from "../../resourceset/namespace-rules.js";
import type { Reference, ResolvedSet, Rule } from "../../resourceset/schema.js";
import { firstMatch, matcherOf } from "../../resourceset/selector.js";
import { selectorsIn } from "../../resourceset/selectors-in.js";

export interface Explanation extends Report {
  id: string;
  /** `depends`: the object's labels or fields decide, and it could not be read. */
  verdict: "included" | "excluded" | "not-selected" | "depends";
  /** The rules that decide, or that would. */
  rules: { origin: string; effect: "include" | "exclude"; why?: string; rule: object }[];
  /** For an object that no rule selects: how it could still come along. */
  otherWays: string[];
}

type Answer = boolean | undefined;

/** Which rule takes or drops an object. The cluster is asked only where the ID does not decide. */
export async function explainSet(specifier: string, id: string, options: ClusterOptions): Promise<Explanation> {
  const journal = new Journal(options.onEvent);
  const { set } = await loadWithWarnings(specifier, journal);
  const given = parseId(id);
  let type = typeOffline(given);
  const namespace = { resource: NAMESPACES, name: given.namespace ?? "" };
  const asksNamespace = (rule: Rule) => given.namespace !== undefined && aboutNamespaces(set.exclude).includes(rule);
  let judged = judge(set, (rule) =>
    either(answerOffline(rule, type, { ...given, resource: type.resource }), () =>
      asksNamespace(rule) ? answerOffline(rule, NAMESPACE_TYPE, namespace) : false,
    ),
  );
  if (judged.verdict === "depends") {
    const found = await readObject(given, set, options, journal);
    type = found?.type ?? type;
    const find = (rule: Rule) => (asksNamespace(rule) ? leavingOut : firstMatch);
    if (found) judged = judge(set, (rule) => find(rule)([rule], found.type, found.object) !== undefined);
  }
  const references = referencesOf(set, await loadKubernetesRules());
  const otherWays = judged.verdict === "not-selected" ? waysAlong(set, references, type) : [];
  return {
    result: "complete",
    id: formatId({ ...given, resource: type.resource }),
    ...judged,
    otherWays,
    warnings: journal.warnings,
  };
}

function either(first: Answer, second: () => Answer): Answer {
  const answers = [first, first || second()];
  return answers.includes(true) || (answers.includes(undefined) ? undefined : false);
}

function typeOffline(identity: Identity): ResourceType {
  const namespaced = identity.namespace !== undefined;
  const builtin = BUILTIN_TYPES.find((type) => isNamed(type, identity.resource));
  if (builtin && builtin.namespaced !== namespaced) {
    const form = `${builtin.resource}/${builtin.namespaced ? "NAMESPACE/" : ""}NAME`;
    throw new UsageError("invalid-id", `the ID of a ${builtin.kind} is ${form}`);
  }
  const resource = identity.resource.toLowerCase();
  const { plural } = splitResource(resource);
  const singulars = [plural.replace(/ies$/, "y"), plural.slice(0, -1), plural.slice(0, -2)].filter(
    (word) => guessPlural(word) === plural,
  );
  return builtin ?? { resource, kind: singulars[0] ?? plural, namespaced, aliases: singulars };
}

function answerOffline(rule: Rule, type: ResourceType, identity: Identity): Answer {
  if (!rule.crdLabels || isBuiltin(type.resource)) return matcherOf(rule).matchesId(type, identity);
  return matcherOf({ ...rule, crdLabels: undefined }).matchesId(type, identity) === false ? false : undefined;
}

function judge(
  { include, exclude }: ResolvedSet,
  answer: (rule: Rule) => Answer,
): Pick<Explanation, "verdict" | "rules"> {
  const having = (rules: Rule[], effect: "include" | "exclude", wanted: Answer) =>
    rules
      .filter((rule) => answer(rule) === wanted)
      .map(({ origin, why, rancher, ...rule }) => ({ origin, effect, ...(why ? { why } : {}), rule: rancher ?? rule }));
  const [taking, dropping] = [having(include, "include", true), having(exclude, "exclude", true)];
  const [mayTake, mayDrop] = [having(include, "include", undefined), having(exclude, "exclude", undefined)];
  if (dropping.length > 0) return { verdict: "excluded", rules: [...dropping, ...taking] };
  if (taking.length > 0 && mayDrop.length === 0) return { verdict: "included", rules: taking };
  if (taking.length + mayTake.length === 0) return { verdict: "not-selected", rules: [] };
  return { verdict: "depends", rules: [...(taking.length > 0 ? taking : mayTake), ...mayDrop] };
}

async function readObject(
  identity: Identity,
  set: ResolvedSet,
  options: ClusterOptions,
  journal: Journal,
): Promise<{ type: ResourceType; object: KubeObject } | undefined> {
  try {
    const found = await withCluster(options, async (cluster) => {
      const snapshot = await Snapshot.open(cluster, new Journal());
      const type = snapshot.types.get(identity.resource) ?? snapshot.types.named(identity.resource)[0];
      await snapshot.learnNamespaces(selectorsIn(set), identity.namespace ? [identity.namespace] : []);
      const raw = type && (await snapshot.get(type, identity));
      return raw && { type, object: raw.view };
    });
    if (!found) journal.warn("object-unread", "labels or fields decide here, and the cluster has no such object");
    return found;
  } catch (error) {
    if (!(error instanceof KubestowError) || options.kubeconfig || options.context || options.signal?.aborted)
      throw error;
    journal.warn("object-unread", `labels or fields decide here, and the cluster cannot be asked: ${error.message}`);
    return undefined;
  }
}

function waysAlong(set: ResolvedSet, references: readonly Reference[], type: ResourceType): string[] {
  const isLinked = references.some(({ to, kindFrom }) => kindFrom ?? (to && isNamed(type, to)));
  return [
    isLinked && "a taken object refers to it; `sets coverage` shows what is left out",
    set.dependents.some((rule) => matcherOf(rule).coversType(type)) && "one of its owners is taken",
    type.resource === "namespaces" && "an object in it is taken",
    type.kind === "CustomResourceDefinition" && "an object of its kind is taken",
  ].filter((way) => way !== false);
}
