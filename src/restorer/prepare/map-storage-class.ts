import { isMap, type JsonMap, setOwn } from "../../json/json.js";
import { getAt, type Path } from "../../json/path.js";
import { findPaths } from "../../json/path-pattern.js";
import { amount } from "../../kinds/limits.js";
import { UsageError } from "../../model/errors.js";
import { fieldManagersOf } from "../../model/field-ownership.js";
import type { KubeObject } from "../../model/object.js";
import { badPair, fieldsNamed, Mapping, type Rewrite } from "./mapping.js";

export const STORAGE_CLASSES = "storageclasses.storage.k8s.io";

const FLAG = "--map-storage-class";
const NAME = /^(?=.{1,253}$)[a-z0-9](?:[a-z0-9-]*[a-z0-9])?(?:\.[a-z0-9](?:[a-z0-9-]*[a-z0-9])?)*$/;
const BETA_ANNOTATION = '**.annotations["volume.beta.kubernetes.io/storage-class"]';
/** A quota's key is the class, this, and what is limited. */
const IN_QUOTA = ".storageclass.storage.k8s.io/";

export function checkStorageClasses(pairs: ReadonlyMap<string, string>): void {
  for (const pair of pairs) {
    const illegal = pair.find((name) => !NAME.test(name));
    if (illegal !== undefined) throw badPair(FLAG, pair, `"${illegal}" is not the name of a class`, "gp2=standard");
  }
}

export class StorageClassMapping extends Mapping {
  constructor(pairs: ReadonlyMap<string, string>) {
    super(FLAG, pairs);
  }

  apply(object: KubeObject): Rewrite[] {
    const paths = [
      ...fieldsNamed(object, "storageClassName").map(({ path }) => path),
      ...findPaths(object, [BETA_ANNOTATION]),
    ];
    return [
      ...paths.flatMap((path) => this.replace(object, path)),
      ...fieldsNamed(object, "hard").flatMap(({ path, value }) =>
        isMap(value) ? this.#limits(object, path, value) : [],
      ),
    ];
  }

  unusedError(old: string): UsageError {
    return new UsageError("no-match", `${FLAG} names ${old}, but nothing in the archive uses that class`, {
      hint: "`kubestow inspect --resource pvc -o yaml` shows the claims",
    });
  }

  /** Where two classes become one, it may hold as much as both did. */
  #limits(object: KubeObject, path: Path, hard: JsonMap): Rewrite[] {
    const rewrites = Object.keys(hard).flatMap((from) => {
      const [old = "", limited] = from.split(IN_QUOTA);
      const next = limited === undefined ? undefined : this.pairs.get(old);
      if (next === undefined) return [];
      this.unused.delete(old);
      const to = next + IN_QUOTA + limited;
      return from === to ? [] : [{ path: [...path, to], from, to, why: this.why(old) }];
    });
    renameKeys(hard, new Map(rewrites.map(({ from, to }) => [from, to])), sum);
    const fields = new Map(rewrites.map(({ from, to }) => [`f:${from}`, `f:${to}`]));
    const trail = path.map((key) => `f:${key}`);
    for (const { fieldsV1 } of fieldManagersOf(object)) {
      const owned = getAt(fieldsV1, trail);
      if (isMap(owned)) renameKeys(owned, fields, (first) => first);
    }
    return rewrites;
  }
}

function renameKeys(map: JsonMap, names: ReadonlyMap<string, string>, join: (a: unknown, b: unknown) => unknown): void {
  const moved = Object.entries(map).filter(([key]) => names.has(key));
  for (const [key] of moved) delete map[key];
  for (const [key, value] of moved) {
    const name = names.get(key) ?? key;
    setOwn(map, name, Object.hasOwn(map, name) ? join(map[name], value) : value);
  }
}

/** In the largest binary unit that divides it, as the server writes such quantities. */
function sum(...quantities: unknown[]): string {
  const total = quantities.reduce<number>((all, one) => all + amount(String(one)), 0);
  const isBinary = quantities.some((one) => String(one).endsWith("i"));
  const [base, units] = isBinary ? [1024, ["", "Ki", "Mi", "Gi", "Ti", "Pi"]] : [1000, ["", "k", "M", "G", "T", "P"]];
  const power =
    total > 0
      ? Math.max(
          units.findLastIndex((_, at) => total % base ** at === 0),
          0,
        )
      : 0;
  return `${total / base ** power}${units[power]}`;
}
