import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { leadsTo, parsePathPattern } from "../../src/json/path-pattern.js";
import { globMatcher } from "../../src/resourceset/glob.js";
import { loadKubernetesRules } from "../../src/resourceset/kubernetes-rules.js";
import { matcherOf } from "../../src/resourceset/selector.js";
import { eventually, ROOT, readObjects, sharedData, withSharedData } from "../support/index.js";
import { clusterWithAllKinds, fieldsOfKinds } from "./api-fields.js";

const NAME_LIKE = /^(?:name|service|serviceAccount|endpoints|driver|provisioner|subdomain)$|(?:Names?|Ref|Class)$/;

withSharedData.describe("the fields of the API that may name an object", () => {
  const reasons = parse(readFileSync(join(ROOT, "e2e/backup/api-fields.yaml"), "utf8"));
  const listed: string[] = Object.values(reasons).flat();
  let kinds;
  let references;

  beforeAll(async () => {
    const [cluster, rules] = await Promise.all([clusterWithAllKinds(), loadKubernetesRules()]);
    await cluster.apply(readObjects(sharedData("projects/snapshotter/20-crds.yaml")));
    await eventually(async () => {
      kinds = await fieldsOfKinds(cluster);
      return kinds.filter(({ type }) => type.resource.includes("snapshot.storage")).length >= 6;
    });
    kinds = kinds.filter(({ type }) => !rules.madeByCluster.some((rule) => matcherOf(rule).coversWholeType(type)));
    references = rules.references.map((one) => ({ ...one, pattern: parsePathPattern(one.path) }));
  }, 120_000);

  const reads = ({ from, pattern }, type, { path }) =>
    matcherOf(from).coversType(type) &&
    (leadsTo(pattern, path) || (path.at(-1) === "name" && leadsTo(pattern, path.slice(0, -1))));
  const nameLike = () =>
    kinds.flatMap(({ type, fields }) =>
      fields
        .filter(({ path, isSelector }) => isSelector || NAME_LIKE.test(path.findLast((key) => key !== 0)))
        .filter(({ path }) => !path.includes("status"))
        .map((one) => ({ type, ...one })),
    );

  test("are each a reference, or listed with the reason why not", () => {
    const isListed = globMatcher(listed);
    const open = nameLike().filter((one) => !isListed(one.field) && !references.some((it) => reads(it, one.type, one)));
    expect(open.map(({ type, path, field }) => `${field} at ${type.resource} ${path.join(".")}`)).toEqual([]);
  });

  test("include all that are listed", () => {
    const fields = nameLike().map(({ field }) => field);
    expect(listed.filter((glob) => !fields.some(globMatcher([glob])))).toEqual([]);
  });

  test("include all that references read, apart from the keys of free maps", () => {
    const isReal = (one) => kinds.some(({ type, fields }) => fields.some((field) => reads(one, type, field)));
    const typed = references.filter(({ path }) => !/^(?:parameters|metadata)\b|\.metadata\.name$/.test(path));
    expect(typed.filter((one) => !isReal(one)).map(({ path }) => path)).toEqual([]);
  });
});
