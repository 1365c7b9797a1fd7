import type { Agent } from "node:http";
import type { RequestOptions } from "node:https";
import { createSecureContext, type SecureContext } from "node:tls";
import { getProxyForUrl } from "proxy-from-env";
import { isMap, type JsonMap } from "../json/json.js";
import { listAt } from "../json/path.js";
import { KubestowError, messageOf } from "../model/errors.js";
import { readTextFile } from "../model/text-file.js";
import { runExecPlugin } from "./exec-plugin.js";
import type { Context } from "./kubeconfig.js";

/** What every request to one server needs. */
export interface Credentials {
  url: URL;
  options: RequestOptions & { agent: Agent; secureContext: SecureContext };
}

export function isLoopback(url: URL): boolean {
  return /^(?:localhost|127(?:\.\d+){3}|\[::1\])$/.test(url.hostname);
}

/** Reads token files and runs exec plugins, so calling it again renews an expired token. */
export async function obtainCredentials(context: Context, signal?: AbortSignal): Promise<Credentials> {
  const url = new URL(String(context.cluster.server));
  // Loaded late, since it takes longer than all the rest of the program.
  const { KubeConfig } = await import("@kubernetes/client-node/dist/config.js");
  const config = new KubeConfig();
  const options: RequestOptions = { headers: impersonation(context.user) };
  try {
    config.loadFromString(
      JSON.stringify({
        clusters: [{ name: "only", cluster: clusterEntry(context.cluster, url) }],
        users: [{ name: "only", user: await userEntry(context, signal) }],
        contexts: [{ name: "only", context: { cluster: "only", user: "only" } }],
        "current-context": "only",
      }),
    );
    await config.applyToHTTPSOptions(options);
    return { url, options: withSharedTls(options, url) };
  } catch (cause) {
    const reason = messageOf(cause).trim();
    const hint = "check that kubectl works with the same kubeconfig";
    throw new KubestowError("no-credentials", `cannot get credentials for ${url.origin}: ${reason}`, { cause, hint });
  }
}

/** Otherwise Node parses the certificates for each connection, and copies them into a name for each request. */
function withSharedTls({ ca, cert, key, ...options }: RequestOptions, url: URL): Credentials["options"] {
  const agent = Object.assign(options.agent as Agent & { options: object }, { keepAlive: true });
  Object.assign(agent.options, { ca: undefined, cert: undefined, key: undefined });
  return { ...options, agent, secureContext: createSecureContext(url.protocol === "http:" ? {} : { ca, cert, key }) };
}

function clusterEntry(cluster: JsonMap, url: URL): JsonMap {
  // As in kubectl, a proxy from the environment is never used for loopback.
  const proxy = cluster["proxy-url"] || (isLoopback(url) ? "" : getProxyForUrl(url.href));
  // The client library only speaks plain HTTP, as `kubectl proxy` does, with this flag set.
  const plain = url.protocol === "http:" ? { "insecure-skip-tls-verify": true } : {};
  return { ...cluster, ...plain, "proxy-url": proxy || undefined };
}

/** Adds what kubectl does and the client library does not: `tokenFile`, and exec plugins that talk to the user. */
async function userEntry(context: Context, signal: AbortSignal | undefined): Promise<JsonMap> {
  const { exec, ...user } = context.user;
  if (typeof user.tokenFile === "string") user.token = (await readTextFile(user.tokenFile, "the token file")).trim();
  return isMap(exec) && !user.token ? { ...user, ...(await runExecPlugin(exec, context, signal)) } : user;
}

function impersonation(user: JsonMap): Record<string, string[]> {
  const extra = isMap(user["as-user-extra"]) ? user["as-user-extra"] : {};
  const headers: [string, unknown[]][] = [
    ["Impersonate-Group", listAt(user, "as-groups")],
    ["Impersonate-Uid", user["as-uid"] ? [user["as-uid"]] : []],
    ...Object.keys(extra).map((key): [string, unknown[]] => [
      `Impersonate-Extra-${encodeURIComponent(key)}`,
      listAt(extra, key),
    ]),
  ];
  return Object.fromEntries(headers.flatMap(([name, values]) => (values.length ? [[name, values.map(String)]] : [])));
}
