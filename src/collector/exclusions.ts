import type { ArchiveFilter } from "../archive/filter.js";
import type { Rule } from "../resourceset/schema.js";

/** The `--exclude-*` flags as rules. Each has its flag as its origin. */
export function exclusionsOf(filter: ArchiveFilter | undefined): Rule[] {
  const { excludeNamespaces = [], excludeResources = [], excludeNames = [] } = filter ?? {};
  return [
    ...excludeNamespaces.map((glob) => ({
      resources: ["namespaces."],
      names: [glob],
      origin: `--exclude-namespace ${glob}`,
    })),
    ...excludeResources.map((glob) => ({ resources: [glob], origin: `--exclude-resource ${glob}` })),
    ...excludeNames.map((glob) => ({ names: [glob], origin: `--exclude-name ${glob}` })),
  ];
}
