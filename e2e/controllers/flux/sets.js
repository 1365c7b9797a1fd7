// @ts-check
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { ROOT } from "../../support/index.js";

/** For a control: the spec of a built-in set, as `change` leaves it. @type {(name: string, change: (spec: any) => void) => object} */
export function alteredSet(name, change) {
  const { spec } = parse(readFileSync(join(ROOT, "resourcesets", name, "v2.yaml"), "utf8"), {
    merge: true,
    maxAliasCount: -1,
  });
  change(spec);
  // Unlike a built-in set, a user's must say that a cluster may lack the kinds that it names.
  return JSON.parse(JSON.stringify(spec), (_, value) =>
    value?.resources || value?.resource ? { ...value, required: false } : value,
  );
}
