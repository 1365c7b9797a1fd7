const FLAGS: Record<string, string> = {
  namespaces: "--namespace",
  releases: "--release",
  resources: "--resource",
  names: "--name",
  labels: "--selector",
  ids: "--id",
  excludeNamespaces: "--exclude-namespace",
  excludeResources: "--exclude-resource",
  excludeNames: "--exclude-name",
  follow: "--no-follow",
  whole: "--whole",
};

/** A filter as the flags that give it. */
export function describeFilter(filter: Record<string, string[] | string | boolean | undefined>): string {
  const wordsOf = ([key, flag]: [string, string]) =>
    [filter[key] ?? []].flat().map((value) => (typeof value === "string" ? `${flag} ${value}` : flag));
  return Object.entries(FLAGS).flatMap(wordsOf).join(" ");
}
