import { isEmpty, type JsonMap, setOwn } from "../json/json.js";
import type { KubeObject } from "../model/object.js";

/** What each server writes for itself. */
const SERVER_METADATA = new Set([
  "uid",
  "resourceVersion",
  "generation",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "selfLink",
  "managedFields",
]);

/** The part of an object that is the same on any cluster, without its status. Shares its values with the object. */
export function contentOf(object: KubeObject): KubeObject {
  const metadata: JsonMap = {};
  for (const key of Object.keys(object.metadata)) {
    const value = object.metadata[key];
    // The server does not tell an empty map of labels from none.
    if (!SERVER_METADATA.has(key) && !isEmpty(value) && value !== "") setOwn(metadata, key, value);
  }
  const content = { ...object, metadata } as KubeObject;
  if ("status" in content) delete content.status;
  return content;
}
