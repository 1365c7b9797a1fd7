// Reading a history: a list of `{ type, object, arrival }`, in the order of one cluster's store.

export const keyOf = ({ kind, metadata }) => [kind, metadata.namespace, metadata.name].filter(Boolean).join("/");
export const revisionOf = ({ metadata }) => Number(metadata.resourceVersion);

/** Yields each changed object with all the objects as they were at that moment. */
export function* replay(history) {
  const world = new Map();
  for (const { type, object } of history) {
    if (type === "DELETED") world.delete(keyOf(object));
    else world.set(keyOf(object), object);
    yield [object, world];
  }
}

/** The values that an object's field went through. */
export function valuesOf(history, key, read) {
  const values = history.filter(({ object }) => keyOf(object) === key).map(({ object }) => read(object));
  return values.filter((value, index) => index === 0 || value !== values[index - 1]);
}

/** The revision of the first state of an object that passes `test`. */
export function whenFirst(history, key, test = () => true) {
  const event = history.find(({ object }) => keyOf(object) === key && test(object));
  if (!event) throw new Error(`${key} was never seen with ${test}`);
  return revisionOf(event.object);
}
