import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { BUILTIN_TYPES, guessPlural } from "../model/builtin-types.js";
import { joinResource, parseId } from "../model/id.js";
import { TypeIndex } from "../model/resource-type.js";
import { catalogue } from "./catalogue.js";

export const SEED = { seed: 20261, numRuns: 1000 };

export const PINNED = catalogue().flatMap(({ name, versions }) => versions.map((version) => `${name}@${version}`));

export function customType(kind, group, rest = {}) {
  return { resource: joinResource(guessPlural(kind), group), kind, namespaced: true, aliases: [], ...rest };
}

export const TYPES = new TypeIndex([
  ...BUILTIN_TYPES,
  customType("Widget", "example.test", { aliases: ["wd"], crdLabels: { tier: "gold" } }),
  customType("Widget", "other.test"),
  customType("Service", "other.test"),
  customType("Pool", "example.test", { namespaced: false }),
]);

/** The type and a small object for an ID, as matchers take them. */
export function objectAt(id, { labels, annotations, ...body } = {}, types = TYPES) {
  const { resource, namespace, name } = parseId(id);
  const type = types.get(resource) ?? { resource, kind: "Unknown", namespaced: Boolean(namespace), aliases: [] };
  return [type, { kind: type.kind, metadata: { name, namespace, labels, annotations }, ...body }];
}

export function setText(name, spec) {
  return stringify({ apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name }, spec });
}

/** Gives a function that writes files into a new folder, and returns the path of the first. */
export function useFiles() {
  let root;
  beforeAll(() => {
    root = mkdtempSync(join(tmpdir(), "kubestow-sets-"));
  });
  afterAll(() => rmSync(root, { recursive: true }));
  return (files) => {
    const folder = mkdtempSync(join(root, "case-"));
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    return join(folder, Object.keys(files)[0]);
  };
}
