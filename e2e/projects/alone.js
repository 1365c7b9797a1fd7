// @ts-check
// Restores each project alone from the archive of its round, and judges the result by the projects' own manifests.
import { parseAllDocuments } from "yaml";
import { freshCluster, SERVICE_CIDRS } from "../support/index.js";

/**
 * @import { Project } from "./install.js"
 * @typedef {Awaited<ReturnType<typeof import("../support/workspace.js").workspace>>} Workspace
 */

/** @type {(object: any) => string} */
export const keyOf = ({ kind, metadata }) => `${kind}/${metadata.namespace ?? ""}/${metadata.name}`;

/** The product's own graph plays no part here. @type {(namespace: string, all: any[]) => any[]} */
function neededBy(namespace, all) {
  const inside = all.filter(({ metadata }) => metadata.namespace === namespace);
  const accounts = new Set(inside.filter(({ kind }) => kind === "ServiceAccount").map(({ metadata }) => metadata.name));
  const bindings = all.filter(({ subjects }) =>
    subjects?.some((/** @type {any} */ one) => one.namespace === namespace && accounts.has(one.name)),
  );
  const roles = new Set(
    bindings.map(
      ({ roleRef: { kind, name }, metadata }) => `${kind}/${kind === "Role" ? metadata.namespace : ""}/${name}`,
    ),
  );
  const kinds = new Set(inside.map(({ apiVersion, kind }) => `${apiVersion.split("/")[0]}/${kind}`));
  const text = JSON.stringify(inside);
  return all.filter((object) => {
    const { kind, metadata, spec, webhooks = [] } = object;
    const calls = [...webhooks, spec?.conversion?.webhook].map((one) => one?.clientConfig?.service);
    if (kind === "APIService") calls.push(spec.service);
    return (
      metadata.namespace === namespace ||
      bindings.includes(object) ||
      roles.has(keyOf(object)) ||
      calls.some((service) => service?.namespace === namespace) ||
      (kind === "CustomResourceDefinition" && kinds.has(`${spec.group}/${spec.names.kind}`)) ||
      (kind === "PriorityClass" && text.includes(`"priorityClassName":"${metadata.name}"`))
    );
  });
}

/**
 * `installedBy` gives the projects whose manifests have an object.
 * @type {(work: Workspace, archive: string, projects: Project[], installedBy: Map<string, string[]>) => Promise<string[]>}
 */
export async function restoreEachAlone(work, archive, projects, installedBy) {
  const inspect = (/** @type {string} */ format) =>
    work.run(undefined, "inspect", archive, "-i", "key.txt", "-o", format);
  const all = parseAllDocuments((await inspect("yaml")).stdout).map((document) => document.toJS());
  const ids = (await inspect("json")).report.objects?.map(({ id }) => id) ?? [];
  const idOf = new Map(all.map((object, index) => [object, ids[index]]));
  const faults = [];
  for (const { name, namespace } of projects) {
    const target = await freshCluster({ serviceCidr: SERVICE_CIDRS.target });
    const partial = await work.restore(target, archive, "-n", namespace, "--dry-run");
    const whole = await work.restore(target, archive, "-n", namespace, "--whole", "--yes");
    await target.stop();
    const outcomes = new Map(whole.report.objects?.map(({ id, outcome }) => [id, outcome]));
    const planned = new Set(partial.report.objects?.map(({ id }) => id));
    const named = new Set(partial.report.warnings?.flatMap(({ code, id }) => (code === "needs-missing" ? id : [])));
    const found = [];
    for (const object of neededBy(namespace, all)) {
      const id = idOf.get(object) ?? "";
      if (!/created|updated|unchanged|skipped/.test(outcomes.get(id) ?? ""))
        found.push(`${id} is ${outcomes.get(id) ?? "missing"}`);
      if (!planned.has(id) && !named.has(id)) found.push(`without --whole, ${id} is not named`);
    }
    for (const object of all) {
      const owners = installedBy.get(keyOf(object)) ?? [name];
      const isForeign = !owners.includes(name) && object.metadata.namespace !== namespace;
      if (isForeign && outcomes.has(idOf.get(object) ?? "")) found.push(`${idOf.get(object)} is from ${owners}`);
    }
    const left = all.filter((one) => installedBy.get(keyOf(one))?.includes(name) && !outcomes.has(idOf.get(one) ?? ""));
    const codes = [...new Set(whole.report.warnings?.map(({ code }) => code))].join(", ");
    console.log(
      `  ${name}: exit ${whole.code}${codes && ` (${codes})`}, ${outcomes.size} objects, ${left.length} of its own left; without --whole exit ${partial.code}, ${named.size} named`,
    );
    if (whole.report.warnings?.some(({ code }) => code === "needs-missing"))
      found.push("needs-missing despite --whole");
    faults.push(...found.map((fault) => `${name} alone: ${fault}`));
  }
  return faults;
}
