import { isEmpty } from "../model/json.js";
import type { KubeObject } from "../model/object.js";

/** What each server writes for itself. */
const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "selfLink",
  "managedFields",
];

/** The part of an object that is the same on any cluster, without its status. Shares its values with the object. */
export function contentOf(object: KubeObject): KubeObject {
  const { status: _, ...content } = object;
  const kept = Object.entries(object.metadata).filter(
    // The server does not tell an empty map of labels from none.
    ([key, value]) => !SERVER_METADATA.includes(key) && !isEmpty(value) && value !== "",
  );
  return { ...content, metadata: Object.fromEntries(kept) } as KubeObject;
}
