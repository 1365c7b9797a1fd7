/** The value under `key`, made on first use. */
export function upsert<K, V>(map: Map<K, V> | WeakMap<K & object, V>, key: K, make: () => V): V {
  const values = map as Map<K, V>;
  let value = values.get(key);
  if (value === undefined && !values.has(key)) {
    value = make();
    values.set(key, value);
  }
  return value as V;
}

/** A function that is made at its first call. */
export function lazily<A extends unknown[], R>(make: () => (...args: A) => R): (...args: A) => R {
  let made: ((...args: A) => R) | undefined;
  return (...args) => {
    made ??= make();
    return made(...args);
  };
}

export function append<K, V>(lists: Map<K, V[]>, key: K, value: V): void {
  const list = lists.get(key);
  // A push onto an empty list would reserve room for 17, and most of these lists keep one item.
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) append(groups, keyOf(item), item);
  return groups;
}

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

/** The starting items and everything that `next` leads to from them. */
export function reachable<T>(start: Iterable<T>, next: (item: T) => Iterable<T>): Set<T> {
  const seen = new Set(start);
  for (const item of seen) for (const neighbour of next(item)) seen.add(neighbour);
  return seen;
}

/** Rounds in which each item comes before all its parents. Those that a circle holds back share the last round. */
export function childrenFirst<T>(items: readonly T[], parentsOf: (item: T) => Iterable<T>): T[][] {
  const children = new Map(items.map((item) => [item, 0]));
  const adjust = (item: T, by: number) =>
    unique(parentsOf(item)).filter((parent) => {
      const before = children.get(parent);
      if (before !== undefined) children.set(parent, before + by);
      return before === -by;
    });
  for (const item of items) adjust(item, 1);
  const rounds: T[][] = [];
  let round = items.filter((item) => children.get(item) === 0);
  while (round.length > 0) {
    rounds.push(round);
    for (const item of round) children.delete(item);
    round = round.flatMap((item) => adjust(item, -1));
  }
  return children.size > 0 ? [...rounds, [...children.keys()]] : rounds;
}
