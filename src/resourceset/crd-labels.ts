import type { ResolvedSet } from "./schema.js";

/** Whether any selector of a set asks for the labels of CRDs. Restore rules count: they read them from the archive. */
export function usesCrdLabels({ include, dependents, exclude, references, restore }: ResolvedSet): boolean {
  const asks = (part: unknown): boolean =>
    typeof part === "object" &&
    part !== null &&
    Object.entries(part).some(([key, value]) => (key === "crdLabels" && Boolean(value)) || asks(value));
  return asks([include, dependents, exclude, references, restore]);
}
