// A client that shares no code with the product, so that a mistake there cannot hide itself.
import { readFileSync } from "node:fs";
import { Agent, request as httpsRequest } from "node:https";
import { text as readText } from "node:stream/consumers";
import { stringify } from "lossless-json";

const PATCH_TYPES = {
  apply: "application/apply-patch+yaml",
  json: "application/json-patch+json",
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
};

/** A string is sent as it is, and a BigInt as an exact integer. */
const encode = (body) => (body === undefined || typeof body === "string" ? body : stringify(body));

export function createClient({ server, caFile, token }) {
  const agent = new Agent({ ca: readFileSync(caFile), keepAlive: true, maxSockets: 16 });

  /** Resolves to `{ status, headers, text, body }` whatever the status. */
  async function request(method, path, body, extraHeaders) {
    const payload = encode(body);
    const headers = {
      authorization: `Bearer ${token}`,
      "content-type": "application/json",
      "content-length": Buffer.byteLength(payload ?? ""),
      "user-agent": "e2e",
      ...extraHeaders,
    };
    const response = await new Promise((resolve, reject) => {
      httpsRequest(server, { method, path, agent, headers }, resolve).on("error", reject).end(payload);
    });
    const text = await readText(response);
    const json = response.headers["content-type"]?.includes("json") ? JSON.parse(text) : undefined;
    return { status: response.statusCode, headers: response.headers, text, body: json };
  }

  async function call(method, path, body, headers) {
    const response = await request(method, path, body, headers);
    if (response.status < 300) return response.body;
    const message = `${method} ${path}: ${response.status} ${response.body?.message ?? response.text}`;
    throw Object.assign(new Error(message), { status: response.status });
  }

  return {
    request,
    get: (path) => call("GET", path),
    find: (path) => call("GET", path).catch(ignoreNotFound),
    list: async (path) => (await call("GET", path)).items,
    create: (path, object) => call("POST", path, object),
    patch: (path, patch, type = "merge") => call("PATCH", path, patch, { "content-type": PATCH_TYPES[type] }),
    delete: (path, options) => call("DELETE", path, options),
    close: () => agent.destroy(),
  };
}

export function ignoreNotFound(error) {
  if (error.status !== 404) throw error;
}
