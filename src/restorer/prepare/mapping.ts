import { isMap } from "../../json/json.js";
import { getAt, type Path, setAt } from "../../json/path.js";
import { type Found, findAll, parsePathPattern } from "../../json/path-pattern.js";
import { UsageError } from "../../model/errors.js";
import type { KubeObject } from "../../model/object.js";
import type { Edit } from "./move-managers.js";

export interface Rewrite extends Edit {
  /** The flag and the pair, as the user gave them. */
  why: string;
}

/** What one of the `--map-*` flags does to objects. It remembers which of its pairs have matched nothing. */
export abstract class Mapping {
  readonly unused: Set<string>;

  constructor(
    readonly flag: string,
    readonly pairs: ReadonlyMap<string, string>,
  ) {
    this.unused = new Set(pairs.keys());
  }

  /** `false` only if the object that this JSON or YAML spells out has nothing to rewrite. */
  mayOccurIn(text: string): boolean {
    return [...this.pairs.keys()].some((old) => text.includes(old));
  }

  /** Changes the object in place. */
  abstract apply(object: KubeObject): Rewrite[];

  /** The error for a pair that has matched nothing. */
  abstract unusedError(old: string): UsageError;

  protected why(old: string): string {
    return `${this.flag} ${old}=${this.pairs.get(old)}`;
  }

  /** Gives the field the new value for the one that it has, if there is a pair for that. */
  protected replace(object: KubeObject, path: Path): Rewrite[] {
    const from = getAt(object, path);
    const to = typeof from === "string" ? this.pairs.get(from) : undefined;
    if (typeof from !== "string" || to === undefined) return [];
    this.unused.delete(from);
    setAt(object, path, to);
    return from === to ? [] : [{ path, from, to, why: this.why(from) }];
  }
}

export function badPair(flag: string, [old, next]: [string, string], fault: string, example: string): UsageError {
  return new UsageError("usage", `${flag} ${old}=${next}: ${fault}`, { hint: `write it like ${flag} ${example}` });
}

/** The keys of these maps are chosen by users, and are no fields. */
const FREE_MAPS: unknown[] = ["labels", "annotations", "matchLabels", "nodeSelector", "volumeAttributes"];

/** The fields of this name at any depth, but for the keys of a ConfigMap's data, of labels and the like. */
export function fieldsNamed(object: KubeObject, name: string): Found[] {
  return findAll(object, parsePathPattern(`**.${name}`)).filter(({ path, parent }) => {
    const isData = path.length === 2 && ["data", "stringData", "parameters"].includes(String(path[0]));
    return isMap(parent) && !isData && !FREE_MAPS.includes(path.at(-2));
  });
}
