import { isMap, type JsonMap, own, setOwn } from "./json.js";

/** The way to one value: map keys and list indexes. */
export type Path = readonly (string | number)[];

export function childOf(value: unknown, key: string | number): unknown {
  if (typeof key === "number") return Array.isArray(value) ? value[key] : undefined;
  return isMap(value) ? own(value, key) : undefined;
}

export function getAt(root: unknown, path: Path): unknown {
  return path.reduce(childOf, root);
}

export function textAt(root: unknown, ...path: Path): string | undefined {
  const value = getAt(root, path);
  return typeof value === "string" ? value : undefined;
}

export function listAt(root: unknown, ...path: Path): unknown[] {
  const value = getAt(root, path);
  return Array.isArray(value) ? value : [];
}

/** Sets a value, making the maps on the way; `undefined` removes it. Does nothing below a missing list item. */
export function setAt(root: unknown, path: Path, value: unknown): void {
  let parent = root;
  for (const [index, key] of path.entries()) {
    const nextKey = path[index + 1];
    const makesMap = value !== undefined && typeof key === "string" && typeof nextKey === "string";
    if (nextKey === undefined) setChild(parent, key, value);
    else if (makesMap && (childOf(parent, key) ?? undefined) === undefined) setChild(parent, key, {});
    parent = childOf(parent, key);
  }
}

function setChild(parent: unknown, key: string | number, value: unknown): void {
  if (Array.isArray(parent) && typeof key === "number") parent[key] = value;
  else if (isMap(parent) && value === undefined) delete parent[key];
  else if (isMap(parent)) setOwn(parent as JsonMap, String(key), value);
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.every((key, index) => path[index] === key);
}

/** `spec.ports[0].name`, or `metadata.labels["a.b/c"]`: the notation of resource sets. */
export function formatPath(path: Path): string {
  const parts = path.map((key) => {
    if (typeof key === "number") return `[${key}]`;
    return /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  });
  return parts.join("").replace(/^\./, "");
}
