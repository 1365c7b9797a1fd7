import { readdirSync, readFileSync } from "node:fs";
import { parse, parseAllDocuments } from "yaml";
import { sharedData } from "../../e2e/support/paths.js";
import { withSharedData } from "../../e2e/support/shared-data.js";
import { BUILTIN_TYPES } from "../model/builtin-types.js";
import { TypeIndex, typeOfCrd } from "../model/resource-type.js";

export const upstream = sharedData;

/** `describe` for tests that read other projects' files; skipped with a notice where those are absent. */
export const describeUpstream = withSharedData.describe;

export function readObjects(path) {
  return parseAllDocuments(readFileSync(upstream(path), "utf8")).flatMap((document) => document.toJS() ?? []);
}

function crdTexts() {
  const files = readdirSync(upstream("crds"), { recursive: true }).filter((file) => file.endsWith(".yaml"));
  const documents = files.flatMap((file) => readFileSync(upstream(`crds/${file}`), "utf8").split(/^---$/m));
  return documents.filter((text) => /^kind: CustomResourceDefinition/m.test(text));
}

export const realCrds = () => crdTexts().map((text) => parse(text, { uniqueKeys: false }));

/** The real kinds, without their versions: parsing the schemas takes seconds. */
export function realTypes(extra = []) {
  const custom = crdTexts().map((text) => {
    const { versions: _, ...type } = typeOfCrd(parse(text.split(/^ {2}versions:/m)[0]));
    return type;
  });
  return new TypeIndex([...extra, ...BUILTIN_TYPES, ...custom]);
}
