import { append, upsert } from "../model/collections.js";
import type { Identity } from "../model/id.js";
import { type Labels, labelMatcher } from "../resourceset/label-selector.js";

type Place = Omit<Identity, "name">;

export interface LabelQuery extends Place {
  labels: string;
}

interface Labelled {
  id: string;
  labels: Labels;
}

/** Finds the objects of one kind and namespace by a label selector, without trying each selector on each object. */
export class LabelIndex {
  readonly #places = new Map<string, Labelled[]>();
  /** Per place that has been asked about: its objects by `key=value`. */
  readonly #indexes = new Map<string, Map<string, Labelled[]>>();

  add(place: Place, id: string, labels: Labels): void {
    append(this.#places, keyOf(place), { id, labels });
    this.#indexes.delete(keyOf(place));
  }

  find(query: LabelQuery): string[] {
    const all = this.#places.get(keyOf(query)) ?? [];
    const index = upsert(this.#indexes, keyOf(query), () => indexOf(all));
    const equalities = query.labels.split(",").filter((term) => /^[\w./-]+=[\w.-]*$/.test(term));
    const [fewest = all] = equalities.map((term) => index.get(term) ?? []).sort((a, b) => a.length - b.length);
    const matches = labelMatcher(query.labels);
    return fewest.filter(({ labels }) => matches(labels)).map(({ id }) => id);
  }
}

function keyOf({ resource, namespace = "" }: Place): string {
  return `${resource}/${namespace}`;
}

function indexOf(all: readonly Labelled[]): Map<string, Labelled[]> {
  const index = new Map<string, Labelled[]>();
  for (const one of all)
    for (const [key, value] of Object.entries(one.labels ?? {})) append(index, `${key}=${value}`, one);
  return index;
}
