import type { Filter } from "./filter.js";
import type { Rule } from "./schema.js";

/** The `--exclude-*` flags as rules. Each has its flag as its origin. */
export function exclusionsOf(filter: Filter | undefined): Rule[] {
  const { excludeNamespaces = [], excludeResources = [], excludeNames = [] } = filter ?? {};
  return [
    ...excludeNamespaces.map((glob) => ({
      resources: ["namespaces."],
      names: [glob],
      origin: `--exclude-namespace ${glob}`,
    })),
    ...excludeResources.map((glob) => ({ resources: [glob], origin: `--exclude-resource ${glob}` })),
    // A Deployment often has the name of its Namespace, and to exclude that would exclude all that is in it.
    ...excludeNames.map((glob) => ({
      names: [glob],
      except: [{ resources: ["namespaces."] }],
      origin: `--exclude-name ${glob}`,
    })),
  ];
}
