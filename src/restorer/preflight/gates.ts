import { isBuiltin } from "../../model/builtin-types.js";
import { type Cluster, type Discovery, ignoring, listAll, UNREADABLE } from "../../model/cluster.js";
import { unique } from "../../model/collections.js";
import type { Journal } from "../../model/events.js";
import { formatList } from "../../model/words.js";
import { matcherOf, matches } from "../../resourceset/selector.js";
import type { Selector } from "../../resourceset/selector-schema.js";
import type { Plan, Step } from "../plan/step.js";
import type { Items } from "../prepare/item.js";

const CONTROLLER_KINDS = ["deployments.apps", "statefulsets.apps", "daemonsets.apps"];

/** Warns of a gate that nothing seems able to open. Only a warning, since a controller can run outside the cluster. */
export async function checkGates(
  cluster: Cluster,
  plan: Pick<Plan, "steps" | "stages">,
  items: Items,
  discovery: Discovery,
  journal: Journal,
): Promise<void> {
  const workloads = [...plan.steps.values()].filter(
    ({ item }) => !item.skip && CONTROLLER_KINDS.includes(item.resource),
  );
  for (const [index, { name, rule }] of plan.stages.entries()) {
    const awaited = [...plan.steps.values()].filter(
      ({ item, awaited }) => awaited && item.stage === index && !isBuiltin(item.resource),
    );
    if (awaited.length === 0) continue;
    const inTime = workloads.filter(({ stage }) => stage <= index);
    const brings = (need: Selector) => inTime.some(({ item }: Step) => matches(need, item.type, items.read(item)));
    const kinds = formatList(unique(awaited.map(({ item }) => item.resource)));
    for (const need of rule?.needs ?? [{}]) {
      if (brings(need) || (await runsInTarget(cluster, discovery, need))) continue;
      const lacking = rule?.needs
        ? `the controller that it needs (${need.why ?? formatList(need.names ?? [need.labels ?? "any"])})`
        : "any controller";
      journal.warn(
        "controller-missing",
        `the stage ${name} waits for ${kinds}, but neither the target nor the archive has ${lacking}; install it first`,
      );
    }
  }
}

async function runsInTarget(cluster: Cluster, { types }: Discovery, need: Selector): Promise<boolean> {
  const matcher = matcherOf(need);
  for (const type of CONTROLLER_KINDS.flatMap((resource) => types.get(resource) ?? []).filter(matcher.coversType)) {
    const objects = await listAll(
      cluster,
      { resource: type.resource, version: "v1" },
      { labels: matcher.narrowing.labels },
    ).catch(ignoring(...UNREADABLE));
    if (!objects || objects.some(({ view }) => matcher.matches(type, view))) return true;
  }
  return false;
}
