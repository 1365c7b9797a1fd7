import type { Agent } from "node:http";
import type { RequestOptions } from "node:https";
import { getProxyForUrl } from "proxy-from-env";
import { KubestowError, messageOf } from "../model/errors.js";
import { isMap, type JsonMap } from "../model/json.js";
import { listAt } from "../model/path.js";
import { readTextFile } from "../model/text-file.js";
import type { Context } from "./kubeconfig.js";

/** What every request to one server needs. */
export interface Credentials {
  url: URL;
  options: RequestOptions & { agent: Agent };
}

export function isLoopback(url: URL): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(url.hostname);
}

/** Reads token files and runs exec plugins, so calling it again renews an expired token. */
export async function obtainCredentials(context: Context): Promise<Credentials> {
  const url = new URL(String(context.cluster.server));
  // Loaded late, since it takes longer than all the rest of the program.
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  const options: RequestOptions = { headers: impersonation(context.user) };
  try {
    config.loadFromString(
      JSON.stringify({
        clusters: [{ name: "only", cluster: clusterEntry(context.cluster, url) }],
        users: [{ name: "only", user: await userEntry(context) }],
        contexts: [{ name: "only", context: { cluster: "only", user: "only" } }],
        "current-context": "only",
      }),
    );
    await config.applyToHTTPSOptions(options);
  } catch (cause) {
    // A JSON parser's message quotes its input, which is a credential.
    const reason = cause instanceof SyntaxError ? "the exec plugin did not print JSON" : messageOf(cause).trim();
    const hint = "check that kubectl works with the same kubeconfig";
    throw new KubestowError("no-credentials", `cannot get credentials for ${url.origin}: ${reason}`, { cause, hint });
  }
  return { url, options: { ...options, agent: Object.assign(options.agent as Agent, { keepAlive: true }) } };
}

function clusterEntry(cluster: JsonMap, url: URL): JsonMap {
  // As in kubectl, a proxy from the environment is never used for loopback.
  const proxy = cluster["proxy-url"] || (isLoopback(url) ? "" : getProxyForUrl(url.href));
  // The client library only speaks plain HTTP, as `kubectl proxy` does, with this flag set.
  const plain = url.protocol === "http:" ? { "insecure-skip-tls-verify": true } : {};
  return { ...cluster, ...plain, "proxy-url": proxy || undefined };
}

/** Adds what kubectl does and the client library does not: `tokenFile`, and the exec plugin's input. */
async function userEntry({ user, cluster }: Context): Promise<JsonMap> {
  const entry = { ...user };
  if (typeof user.tokenFile === "string") entry.token = (await readTextFile(user.tokenFile, "the token file")).trim();
  if (isMap(user.exec)) {
    const spec = { interactive: false, cluster: user.exec.provideClusterInfo ? cluster : undefined };
    const value = JSON.stringify({ apiVersion: user.exec.apiVersion, kind: "ExecCredential", spec });
    entry.exec = { ...user.exec, env: [...listAt(user.exec, "env"), { name: "KUBERNETES_EXEC_INFO", value }] };
  }
  return entry;
}

function impersonation(user: JsonMap): Record<string, string[]> {
  const groups = listAt(user, "as-groups").map(String);
  return groups.length > 0 ? { "Impersonate-Group": groups } : {};
}
