import pMap from "p-map";
import { getAt, listAt, textAt } from "../../json/path.js";
import { webhooks } from "../../kinds/extensions.js";
import { overridesFor } from "../../kinds/index.js";
import { type Cluster, ignoring, listAll } from "../../model/cluster.js";
import { groupBy, upsert } from "../../model/collections.js";
import { failureOf } from "../../model/failure.js";
import { OWN_MANAGER } from "../../model/field-ownership.js";
import { namespaceId, splitResource } from "../../model/id.js";
import { type Labels, labelMatcher, labelText } from "../../resourceset/label-selector.js";
import type { Situation } from "../plan/decide.js";
import type { Step } from "../plan/step.js";
import { bodyOf, relink } from "../plan/wanted.js";
import type { Item } from "../prepare/item.js";

const MAX_PROBES = 200;

/** Marks the creates that one of the target's fail-closed webhooks would have to admit, if it does not answer. */
export async function checkWebhooks(cluster: Cluster, creates: readonly Step[], situation: Situation): Promise<void> {
  if (creates.length === 0) return;
  const lists = webhooks.resources.map((resource) => listAll(cluster, { resource, version: "v1" }).catch(ignoring()));
  const all = (await Promise.all(lists)).flatMap((list) => list ?? []).flatMap(({ view }) => listAt(view, "webhooks"));
  const byKind = [...groupBy(creates, ({ item }) => item.resource).values()];
  for (const webhook of all.filter((one) => textAt(one, "failurePolicy") !== "Ignore")) {
    const isSelected = selectorsOf(webhook, situation);
    const guarded = byKind
      .filter(([first]) => first && hasRuleFor(webhook, first.item))
      .flatMap((steps) => steps.filter(({ item, predictedFailure }) => !predictedFailure && isSelected(item)));
    if (guarded.length === 0) continue;
    const outage = (await lacksEndpoints(cluster, webhook)) ?? (await probe(cluster, webhook, guarded, situation));
    if (outage) for (const step of guarded) step.predictedFailure = outage;
  }
}

function hasRuleFor(webhook: unknown, { resource, namespace }: Item): boolean {
  const { plural, group } = splitResource(resource);
  if (group === "admissionregistration.k8s.io" || listAt(webhook, "matchConditions").length > 0) return false;
  const covers = (rule: unknown, key: string, ...values: string[]) =>
    listAt(rule, key).some((one) => one === "*" || values.includes(String(one)));
  return listAt(webhook, "rules").some(
    (rule) =>
      covers(rule, "operations", "CREATE") &&
      covers(rule, "apiGroups", group) &&
      covers(rule, "resources", plural, "*/*") &&
      textAt(rule, "scope") !== (namespace ? "Cluster" : "Namespaced"),
  );
}

/** Whether an item passes a webhook's namespace selector and its object selector. */
function selectorsOf(webhook: unknown, { items, live }: Situation): (item: Item) => boolean {
  const [ofNamespace = "", ofObject = ""] = ["namespaceSelector", "objectSelector"].map((key) =>
    labelText(getAt(webhook, [key]) ?? {}),
  );
  const [selectsNamespace, selectsObject] = [lenientMatcher(ofNamespace), lenientMatcher(ofObject)];
  const known = new Map<string, boolean>();
  const isSelected = (name: string) => {
    const [archived, present] = [items.byId.get(namespaceId(name)), live.get(namespaceId(name))];
    const namespace = archived && !archived.isStandIn ? items.read(archived) : present && live.read(present);
    return selectsNamespace({ ...namespace?.metadata.labels, "kubernetes.io/metadata.name": name });
  };
  return (item) => {
    const name = item.resource === "namespaces" ? item.name : item.namespace;
    const inNamespace = !name || upsert(known, name, () => isSelected(name));
    return inNamespace && (ofObject === "" || selectsObject(items.read(item).metadata.labels));
  };
}

/** Older servers stored selectors that are not valid. Such a one rules nothing out. */
function lenientMatcher(selector: string): (labels: Labels) => boolean {
  try {
    return labelMatcher(selector);
  } catch {
    return () => true;
  }
}

async function lacksEndpoints(cluster: Cluster, webhook: unknown): Promise<string | undefined> {
  const [namespace, name] = ["namespace", "name"].map((key) => textAt(webhook, "clientConfig", "service", key));
  if (!name) return undefined;
  const collection = { resource: "endpointslices.discovery.k8s.io", version: "v1", namespace };
  const slices = await listAll(cluster, collection, { labels: `kubernetes.io/service-name=${name}` }).catch(ignoring());
  const endpoints = slices?.flatMap(({ view }) => listAt(view, "endpoints"));
  if (!endpoints || endpoints.some((one) => getAt(one, ["conditions", "ready"]) !== false)) return undefined;
  const service = await cluster.get({ resource: "services", version: "v1", namespace, name }).catch(ignoring());
  if (textAt(service?.view, "spec", "type") === "ExternalName") return undefined;
  return `the webhook ${textAt(webhook, "name")} does not answer: its service ${namespace}/${name} has no ready endpoints`;
}

/** Only the API server can tell whether it reaches a webhook, so one object of each kind is sent as a dry run. */
async function probe(
  cluster: Cluster,
  webhook: unknown,
  guarded: readonly Step[],
  { items, live }: Situation,
): Promise<string | undefined> {
  const hasNamespace = ({ item }: Step) => !item.namespace || live.get(namespaceId(item.namespace)) !== undefined;
  const samples = [...groupBy(guarded, ({ item }) => item.resource).values()].map(
    (steps) => steps.find(hasNamespace) ?? (steps[0] as Step),
  );
  const ask = async (step: Step) => {
    const { item } = step;
    const wanted = items.read(item);
    relink(wanted, item.uidLinks, () => undefined);
    const body = bodyOf(wanted, overridesFor(item.resource, wanted, undefined), undefined);
    if (!hasNamespace(step)) body.metadata.namespace = "default";
    const collection = { ...item, namespace: body.metadata.namespace };
    const failure = await cluster.create(collection, body, { manager: OWN_MANAGER, dryRun: true }).then(
      () => undefined,
      (error: unknown) => failureOf(error, wanted),
    );
    return failure?.webhook?.denied === false && failure.webhook.name === textAt(webhook, "name")
      ? failure.message
      : undefined;
  };
  return (await pMap(samples.slice(0, MAX_PROBES), ask, { concurrency: 16 })).find(Boolean);
}
