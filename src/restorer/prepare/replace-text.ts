import { isMap, type JsonMap } from "../../json/json.js";
import type { KubeObject } from "../../model/object.js";

/** Replaces `from` where it stands as a whole: never `10.0.0.1` inside `10.0.0.10`. */
export function wholeTextReplacer(from: string, to: string): (text: string) => string {
  const isIpv6 = /^[\da-f:]*:[\da-f:]*:[\da-f:]*$/i.test(from);
  // An escape such as \n, in JSON that is embedded in a string, ends a word too.
  const before = /^[A-Za-z0-9]/.test(from) ? "(?:(?<![A-Za-z0-9])|(?<=\\\\[nrt]))" : "";
  const after = /[A-Za-z0-9]$/.test(from) ? "(?![A-Za-z0-9])" : "";
  const notInNumber = [/^\d/.test(from) ? "(?<!\\d\\.)" : "", /\d$/.test(from) ? "(?!\\.\\d)" : ""];
  const notInIpv6 = isIpv6 ? ["(?<![\\da-fA-F:]:)", "(?!:[\\da-fA-F:])"] : ["", ""];
  const literal = from.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(
    before + notInNumber[0] + notInIpv6[0] + literal + after + notInNumber[1] + notInIpv6[1],
    "g",
  );
  return (text) => (text.includes(from) ? text.replace(pattern, () => to) : text);
}

/** A copy with the text replaced in every string and key, except in the object's identity, owners and status. */
export function objectReplacer(from: string, to: string): (object: KubeObject) => KubeObject {
  const inText = wholeTextReplacer(from, to);
  // As Latin-1, each byte is one character, so binary data passes through unharmed.
  const asBytes = (text: string) => Buffer.from(text).toString("latin1");
  const inBytes = wholeTextReplacer(asBytes(from), asBytes(to));
  const inBase64 = (text: string) =>
    Buffer.from(inBytes(Buffer.from(text, "base64").toString("latin1")), "latin1").toString("base64");
  const walk = (value: unknown, inString: (text: string) => string): unknown => {
    if (Array.isArray(value)) return value.map((item) => walk(item, inString));
    if (!isMap(value)) return typeof value === "string" ? inString(value) : value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [inText(key), walk(item, inString)]));
  };

  return (object) => {
    const encoded = object.apiVersion === "v1" ? { Secret: "data", ConfigMap: "binaryData" }[object.kind] : undefined;
    const fields = Object.entries(object).map(([key, value]) => {
      if (["apiVersion", "kind", "metadata", "status"].includes(key)) return [key, value];
      return [key, walk(value, key === encoded ? inBase64 : inText)];
    });
    const metadata: JsonMap = { ...object.metadata };
    for (const key of ["labels", "annotations"]) if (metadata[key]) metadata[key] = walk(metadata[key], inText);
    // List items are owned by their keys, such as a host alias by its address.
    if (metadata.managedFields) metadata.managedFields = walk(metadata.managedFields, (text) => text);
    return { ...Object.fromEntries(fields), metadata } as KubeObject;
  };
}
