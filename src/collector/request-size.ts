import { contentOf } from "../compare/content.js";
import { stringifyJson } from "../json/json.js";
import { LIMITS } from "../model/limits.js";
import { parseObject } from "../model/object.js";
import type { Taken } from "./harvest.js";

/**
 * Whether the request that creates an object would be too large. The server's JSON is never shorter than that: it
 * escapes more, and has `managedFields`. So only an object that is too large as it was read needs measuring.
 */
export function isTooLargeToCreate({ type, bytes }: Pick<Taken, "type" | "bytes">): boolean {
  if (bytes.length <= LIMITS.requestBytes) return false;
  const object = parseObject(bytes);
  const { status } = object;
  const requests = type.versions[0].hasStatus ? [contentOf(object), { status }] : [{ ...contentOf(object), status }];
  return requests.some((body) => Buffer.byteLength(stringifyJson(body)) > LIMITS.requestBytes);
}
