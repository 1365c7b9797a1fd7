import { isMap, type JsonMap } from "../json/json.js";
import type { Path } from "../json/path.js";
import { isLegalName, isLegalNamespace } from "../model/id.js";

const API_VERSION = /^(?:[a-z0-9.-]+\/)?[a-z0-9-]+$/;

/**
 * Where a value lacks the shape that the restorer relies on, if it does. The server checks the rest. Not a schema,
 * since that would copy every object of an archive to check it.
 */
export function flawIn(object: unknown): Path | undefined {
  if (!isMap(object)) return [];
  const { apiVersion, kind, metadata } = object;
  if (!isText(apiVersion) || !API_VERSION.test(apiVersion)) return ["apiVersion"];
  if (!isText(kind) || kind === "") return ["kind"];
  if (!isMap(metadata)) return ["metadata"];
  const [key] = METADATA.find(([name, isValid]) => !isValid(metadata[name])) ?? [];
  return key === undefined ? undefined : ["metadata", key];
}

const METADATA = Object.entries<(value: unknown) => boolean>({
  name: isLegalName,
  namespace: (name) => name === undefined || name === "" || isLegalNamespace(name),
  uid: isOptionalText,
  labels: isTextMap,
  annotations: isTextMap,
  ownerReferences: listOf(({ apiVersion, kind, name }) => isText(apiVersion) && isText(kind) && isText(name)),
  managedFields: listOf(({ manager }) => isOptionalText(manager)),
});

function isText(value: unknown): value is string {
  return typeof value === "string";
}

function isOptionalText(value: unknown): boolean {
  return value === undefined || isText(value);
}

function isTextMap(value: unknown): boolean {
  return value === undefined || value === null || (isMap(value) && Object.values(value).every(isText));
}

function listOf(isValid: (item: JsonMap) => boolean): (value: unknown) => boolean {
  return (value) =>
    value === undefined || value === null || (Array.isArray(value) && value.every((one) => isMap(one) && isValid(one)));
}
