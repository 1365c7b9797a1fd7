import type { Archive } from "../archive/archive.js";
import { textAt } from "../json/path.js";
import { kindRule } from "../kinds/index.js";
import { isBuiltin } from "../model/builtin-types.js";
import { groupBy, unique } from "../model/collections.js";
import { API_SERVICES, CRDS, crdId, splitResource } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { count, formatList } from "../model/words.js";
import { combineRules } from "../resourceset/restore-rules.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";

/** How a restore has to differ where nothing but an API server runs. */
export interface Adjustments {
  rules: RestoreRules;
  /** To be created first. */
  crds: KubeObject[];
  /** A sentence for each thing that the rehearsal therefore does not show. */
  notProven: string[];
}

export function adjustmentsFor(archive: Archive): Adjustments {
  const { entries, types } = archive.objects;
  const all = [...entries.values()];
  const read = (resource: string) =>
    all.filter((entry) => entry.resource === resource).map((entry) => archive.objects.read(entry));
  const served = new Set(
    read(API_SERVICES).flatMap((one) => (textAt(one, "spec", "service", "name") ? textAt(one, "spec", "group") : [])),
  );
  const undefinedKinds = [...types.keys()].filter((resource) => !isBuiltin(resource) && !entries.has(crdId(resource)));
  const aggregated = undefinedKinds.filter((resource) => served.has(splitResource(resource).group));
  // Our own archives bring their CRDs, so a missing one is a finding. Other tools expect them in the target.
  const withoutCrd =
    archive.format === "kubestow" ? [] : undefinedKinds.filter((resource) => !aggregated.includes(resource));
  const converted = read(CRDS).filter((crd) => textAt(crd, "spec", "conversion", "strategy") === "Webhook");
  const webhooks = all.filter(
    ({ resource }) => kindRule(resource).role === "admission" && resource.includes("webhook"),
  );
  const gated = archive.manifest.set.restore.stages.filter(({ waitFor }) => waitFor);

  const notProven = [
    "that controllers accept the objects: none ran but Kubernetes' own housekeeping, and no pod started",
    `that admission webhooks let the objects in: none was called${webhooks.length > 0 ? ` (the archive has ${count(webhooks.length, "configuration")})` : ""}`,
    gated.length > 0 &&
      `that the stages ${formatList(gated.map(({ name }) => name))} become ready: no gate was awaited`,
    converted.length > 0 &&
      `that conversion webhooks work: it was switched off for ${formatList(converted.map(({ metadata }) => metadata.name))}`,
    aggregated.length > 0 && `that ${formatList(aggregated)} can be restored: their own API server was not there`,
    withoutCrd.length > 0 &&
      `that ${formatList(withoutCrd)} fit their schemas: the archive has no CRDs for them, so open ones stood in`,
    types.has("persistentvolumeclaims") &&
      "that volumes have their data: that is in the storage system, as are any snapshots",
  ];
  const byResource = groupBy(all, ({ resource }) => resource);
  const crds = withoutCrd.map((resource) =>
    openCrd(archive, resource, unique(byResource.get(resource)?.map(({ version }) => version) ?? [])),
  );
  return { rules: rulesFor(aggregated), crds, notProven: notProven.filter((sentence) => sentence !== false) };
}

function rulesFor(aggregated: string[]): RestoreRules {
  const noConversion = {
    match: { resources: [CRDS], fields: "spec.conversion.strategy=Webhook" },
    merge: { spec: { conversion: { strategy: "None", webhook: null } } },
    why: "a rehearsal calls no conversion webhook",
  };
  const skip =
    aggregated.length > 0 ? [{ resources: aggregated, why: "A rehearsal runs no aggregated API server" }] : [];
  return combineRules([{ patches: [noConversion], skip }]);
}

function openCrd({ objects }: Archive, resource: string, versions: string[]): KubeObject {
  const { plural, group } = splitResource(resource);
  const type = objects.types.get(resource);
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    // Groups under k8s.io are refused without it.
    metadata: { name: resource, annotations: { "api-approved.kubernetes.io": "unapproved, for a rehearsal" } },
    spec: {
      group,
      names: { plural, kind: type?.kind },
      scope: type?.namespaced ? "Namespaced" : "Cluster",
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema,
        subresources: { status: {} },
      })),
    },
  };
}
