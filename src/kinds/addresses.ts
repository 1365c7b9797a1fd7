// What a cluster allocates to a Service, and the places where other objects repeat that.
import { isIPv6, SocketAddress } from "node:net";
import { isMap } from "../json/json.js";
import { getAt, listAt, type Path, textAt } from "../json/path.js";
import type { KubeObject } from "../model/object.js";

/** A cluster IP in its shortest spelling, or a node port's number. */
export interface Allocation {
  value: string;
  path: Path;
  isPort: boolean;
}

const IPV4 = /(?<!\w|\d\.)\d{1,3}(?:\.\d{1,3}){3}(?!\w|\.\d)/g;
const IPV6 = /(?<!\w)[\da-f]{0,4}(?::[\da-f]{0,4}){2,7}(?![\w:])/gi;
const NUMBER = /(?<!\w|\d\.)\d{2,5}(?!\w|\.\d)/g;
const JSON_ESCAPE = /\\(?:u.{4}|.)/g;
/** What stands before a number that is a port: a host, or a word that says so. */
const BEFORE_PORT = /[\w\]})]:$|(?:(?<![a-z])(?:node)?ports?|Ports?|PORTS?)[\W\d_]*$/;
/** A number in these is a port of a pod or of a Service, or a tag. */
const NO_NODE_PORT = [
  "containerPort",
  "targetPort",
  "hostPort",
  "image",
  "livenessProbe",
  "readinessProbe",
  "startupProbe",
];

export function allocationsOf(service: KubeObject | undefined): Allocation[] {
  const addresses = [
    { value: textAt(service, "spec", "clusterIP"), path: ["spec", "clusterIP"] },
    ...listAt(service, "spec", "clusterIPs").map((value) => ({ value, path: ["spec", "clusterIPs"] })),
  ];
  const ports = [
    ...listAt(service, "spec", "ports").map((_, index) => ["spec", "ports", index, "nodePort"]),
    ["spec", "healthCheckNodePort"],
  ];
  const all = [
    ...addresses.map(({ value, path }) => ({ value: shortest(String(value ?? "")), path, isPort: false })),
    ...ports.map((path) => ({ value: String(getAt(service, path) || ""), path, isPort: true })),
  ];
  return [...new Map(all.map((one) => [one.value, one])).values()].filter(({ value }) => value && value !== "None");
}

function shortest(address: string): string {
  return isIPv6(address) ? new SocketAddress({ address, family: "ipv6" }).address : address;
}

/** Finds given allocations in objects, in one pass over each, however many there are. */
export class MentionFinder {
  readonly #values: Set<string>;
  readonly #patterns: Set<RegExp>;

  constructor(allocations: readonly Allocation[]) {
    this.#values = new Set(allocations.map(({ value }) => value));
    this.#patterns = new Set(allocations.map(({ value, isPort }) => (isPort ? NUMBER : isIPv6(value) ? IPV6 : IPV4)));
  }

  /** False for most objects, which then need not be parsed. */
  mayBeIn(resource: string, json: string): boolean {
    if (resource === "secrets" || json.includes('"binaryData"')) return true;
    return this.#find(json.replace(JSON_ESCAPE, " "), () => true).length > 0;
  }

  /** The status is left out: controllers write it anew. */
  foundIn(resource: string, { status: _, metadata, ...content }: KubeObject): Set<string> {
    const found = new Set<string>();
    // A Service's ports are its own.
    const ignored = resource === "services" ? [...NO_NODE_PORT, "ports", "healthCheckNodePort"] : NO_NODE_PORT;
    const { "kubectl.kubernetes.io/last-applied-configuration": _copy, ...annotations } = metadata.annotations ?? {};
    const todo = [{ ...content, annotations, labels: metadata.labels }].map((value) => ({
      value: value as unknown,
      label: "",
      isEncoded: false,
      hasPorts: true,
    }));
    for (let next = todo.pop(); next; next = todo.pop()) {
      const { value, label, isEncoded, hasPorts } = next;
      if (Array.isArray(value)) for (const item of value) todo.push({ ...next, value: item });
      else if (isMap(value))
        for (const [key, item] of Object.entries(value))
          todo.push({
            value: item,
            // A variable says what it is by its name.
            label: (key === "value" && textAt(value, "name")) || key,
            isEncoded: isEncoded || (!label && key === (resource === "secrets" ? "data" : "binaryData")),
            hasPorts: hasPorts && !ignored.includes(key),
          });
      else {
        const text = `${label} ${isEncoded ? Buffer.from(String(value), "base64").toString("latin1") : value}`;
        const isPortAt = (index: number) => hasPorts && BEFORE_PORT.test(text.slice(Math.max(0, index - 40), index));
        for (const one of this.#find(text, isPortAt)) found.add(one);
      }
    }
    return found;
  }

  #find(text: string, isPortAt: (index: number) => boolean): string[] {
    const found: string[] = [];
    for (const pattern of this.#patterns) {
      for (const { 0: token, index } of text.matchAll(pattern)) {
        const value = pattern === IPV6 ? shortest(token) : token;
        if (this.#values.has(value) && (pattern !== NUMBER || isPortAt(index))) found.push(value);
      }
    }
    return found;
  }
}
