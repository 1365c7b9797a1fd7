import { ApiError } from "../model/cluster.js";
import { configMap, deployment, namespace, secret } from "../testing/objects.js";
import { Workspace } from "../testing/workspace.js";

let space: Workspace;
const archives: Record<string, string> = {};

beforeAll(async () => {
  space = await Workspace.open();
  const template = {
    metadata: { labels: { app: "shop.web" } },
    spec: { containers: [{ name: "main", image: "main" }], imagePullSecrets: [{ name: "db" }] },
  };
  for (const name of ["shop", "blog"])
    for (const one of [namespace(name), configMap(`${name}/page`), secret(`${name}/db`)]) space.source.put(one);
  space.source.put(deployment("shop/web", { template }));
  const backUp = async (name: string, include) => {
    const report = await space.backup({ set: space.setFile({ include }) });
    expect(report.result).toBe("incomplete");
    archives[name] = report.archive;
  };
  const all = { namespaces: ["shop", "blog"] };
  await backUp("required", [all, { resources: ["secrets"], namespaces: ["shop"], names: ["key"], required: true }]);
  await backUp("typo", [all, { namespaces: ["paymnets"] }]);
  space.source.unavailableGroups.add("example.test");
  await backUp("api", [all]);
  space.source.unavailableGroups.clear();
  space.source.hooks.push((request, forward) =>
    request.resource === "secrets" && request.namespace === "shop" ? Promise.reject(new ApiError(403, {})) : forward(),
  );
  await backUp("secrets", [all]);
});
afterAll(() => space.close());

const [TOUCHES, ELSEWHERE] = ["archive-incomplete", "gap-elsewhere"];

test.each([
  ["secrets", undefined, TOUCHES],
  ["secrets", { namespaces: ["blog"] }, ELSEWHERE],
  ["secrets", { namespaces: ["*o*"] }, TOUCHES],
  ["secrets", { resources: ["cm"] }, ELSEWHERE],
  ["secrets", { resources: ["secret"] }, TOUCHES],
  ["secrets", { names: ["page"] }, TOUCHES],
  ["secrets", { ids: ["configmaps/shop/page"] }, ELSEWHERE],
  ["secrets", { ids: ["deployments.apps/shop/web"] }, TOUCHES],
  ["api", { namespaces: ["blog"] }, TOUCHES],
  ["api", { resources: ["configmaps", "*.batch"] }, ELSEWHERE],
  ["api", { resources: ["configmaps", "wid*"] }, TOUCHES],
  ["api", { resources: ["configmaps", "w*.example.test"] }, TOUCHES],
  ["required", { namespaces: ["blog"] }, ELSEWHERE],
  ["required", { namespaces: ["shop"] }, TOUCHES],
  ["required", { names: ["page"] }, ELSEWHERE],
  ["typo", { namespaces: ["shop"] }, ELSEWHERE],
  ["typo", { resources: ["configmaps"] }, TOUCHES],
])("an archive with the gap %s, restored with %j, gives %s", async (gap, filter, code) => {
  const { result, warnings } = await space.restore(archives[gap], { filter, dryRun: true });
  expect(warnings.map((one) => one.code).filter((one) => [TOUCHES, ELSEWHERE].includes(one))).toEqual([code]);
  expect(result).toBe(code === TOUCHES ? "incomplete" : "complete");
});
