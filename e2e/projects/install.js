// @ts-check
// Installs other projects' manifests on a control plane where no pod runs.
import { readdirSync, readFileSync } from "node:fs";
import { sharedData } from "../support/index.js";
import { resourceOf } from "../support/objects.js";
import { clientConfigsOf, issueCertificates, madeAtStart } from "./certificates.js";

/**
 * @typedef {Awaited<ReturnType<typeof import("../support/cluster.js").freshCluster>>} Cluster
 * @typedef {{ name: string, round: number, namespace: string, steps: Record<string, { namespace?: string }> }} Project
 */

/** @returns {Project[]} */
export function readProjects() {
  const folders = readdirSync(sharedData("projects"), { withFileTypes: true }).filter((one) => one.isDirectory());
  return folders.map(({ name }) => ({
    name,
    ...JSON.parse(readFileSync(sharedData("projects", name, "project.json"), "utf8")),
  }));
}

/** By kubectl, whose YAML these files are written for. @type {(cluster: Cluster, file: string) => Promise<any[]>} */
async function readManifest(cluster, file) {
  const text = await cluster.kubectl("label", "--local", "-f", file, "unused-", "-o", "json");
  // A plain create drops the nulls that a server-side apply refuses.
  return JSON.parse(`[${text.replace(/^}\n{/gm, "},{")}]`, (_, value) => value ?? undefined);
}

/**
 * Whatever makes the API server call a Service comes last, since nothing answers there. Returns each object with its project.
 * @type {(cluster: Cluster, projects: Project[], options: { failOpen: boolean }) => Promise<{ object: any, project: string }[]>}
 */
export async function install(cluster, projects, { failOpen }) {
  const callers = projects.flatMap(({ name }) => madeAtStart(name));
  const installed = [];
  for (const { name, steps } of projects) {
    for (const [file, { namespace = "default" }] of Object.entries(steps)) {
      const objects = await readManifest(cluster, sharedData("projects", name, file));
      installed.push(...objects.map((object) => ({ object, project: name })));
      const calling = objects.filter((object) => clientConfigsOf(object).length > 0);
      callers.push(...calling);
      const early = objects.flatMap((object) => (calling.includes(object) ? withoutConverter(object) : object));
      await applyAll(cluster, early, namespace);
    }
  }
  await issueCertificates(cluster, callers);
  if (failOpen)
    for (const webhook of callers.flatMap(({ webhooks = [] }) => webhooks)) webhook.failurePolicy = "Ignore";
  await cluster.apply(callers);
  return installed;
}

/** @param {any} object */
function withoutConverter(object) {
  if (object.kind !== "CustomResourceDefinition") return [];
  return { ...object, spec: { ...object.spec, conversion: undefined } };
}

/** @type {(cluster: Cluster, objects: any[], namespace: string) => Promise<void>} */
async function applyAll(cluster, objects, namespace) {
  const first = objects.filter(({ kind }) => kind === "Namespace" || kind === "CustomResourceDefinition");
  await cluster.apply(first);
  for (const [index, object] of objects.entries()) {
    if (first.includes(object)) continue;
    const { metadata } = object;
    metadata.name ??= `${metadata.generateName}${index}`;
    metadata.namespace = (await resourceOf(cluster, object))?.namespaced ? metadata.namespace || namespace : undefined;
    await cluster.apply(object);
  }
}
