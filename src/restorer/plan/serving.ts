import type { LiveObjects } from "../../collector/live-objects.js";
import { listAt, textAt } from "../../json/path.js";
import { isBuiltin } from "../../model/builtin-types.js";
import type { Discovery } from "../../model/cluster.js";
import { upsert } from "../../model/collections.js";
import { API_SERVICES, crdId, formatId, splitResource } from "../../model/id.js";
import { apiVersionOf, type KubeObject } from "../../model/object.js";
import { type ServedVersion, typeOfCrd } from "../../model/resource-type.js";
import type { Item, Items } from "../prepare/item.js";
import { versionFlag } from "../prepare/map-api-version.js";

/** How the target will serve a kind at one version, once the CRDs are restored. */
export interface Serving {
  /** Why it will not. */
  refusal?: string;
  hasStatus: boolean;
  /** The CRD that will be in force. */
  crd?: KubeObject | undefined;
}

export function apiServiceId({ resource, version }: Item): string {
  return formatId({ resource: API_SERVICES, name: `${version}.${splitResource(resource).group}` });
}

/** The versions that the target has stored objects at, and that the archived CRD would take away. */
export function lostVersions(live: KubeObject, archived: KubeObject): string[] {
  const kept = listAt(archived, "spec", "versions").map((version) => textAt(version, "name"));
  return listAt(live, "status", "storedVersions")
    .map(String)
    .filter((version) => !kept.includes(version));
}

function versionAdvice(
  { resource, version, archivedVersion = version }: Item,
  served: readonly ServedVersion[],
): string {
  if (served.some(({ name }) => name === archivedVersion)) return "leave out --map-api-version";
  return `use ${versionFlag(splitResource(resource).group, archivedVersion, served[0]?.name ?? "")}`;
}

/** Answers only after the CRDs and APIServices are decided. */
export function servingFinder(
  items: Items,
  decisions: ReadonlyMap<string, { item: Item; action: string }>,
  live: LiveObjects,
  discovery: Discovery,
): (item: Item) => Serving {
  const known = new Map<string, Serving>();

  const crdFor = (resource: string): KubeObject | undefined => {
    if (isBuiltin(resource)) return undefined;
    const step = decisions.get(crdId(resource));
    const present = live.get(crdId(resource));
    if (step && (step.action === "create" || step.action === "update")) return items.read(step.item);
    return present && live.read(present);
  };

  const find = (item: Item): Serving => {
    const crd = crdFor(item.resource);
    const versions = crd ? typeOfCrd(crd).versions : (discovery.types.get(item.resource)?.versions ?? []);
    const version = versions.find(({ name }) => name === item.version);
    if (version) return { hasStatus: version.hasStatus, crd };
    const aggregator = decisions.get(apiServiceId(item));
    if (aggregator && aggregator.action !== "skip") return { hasStatus: true };

    const { group } = splitResource(item.resource);
    const wanted = `${item.resource} at ${apiVersionOf(group, item.version)}`;
    if (discovery.unavailableGroups.includes(group))
      return { hasStatus: false, refusal: `the target's server for ${wanted} does not answer` };
    const instead = versions.length > 0 ? `, only at ${versions.map(({ name }) => name).join(", ")}` : "";
    const cause = versions.length === 0 && !isBuiltin(item.resource) ? ", and the archive brings no CRD for it" : "";
    const next = versions[0] && group ? `; ${versionAdvice(item, versions)}` : "";
    return { hasStatus: false, refusal: `the target does not serve ${wanted}${instead}${cause}${next}` };
  };

  return (item) => upsert(known, `${item.resource}/${item.version}/${item.archivedVersion}`, () => find(item));
}
