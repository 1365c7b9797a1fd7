import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import type { JsonMap } from "../json/json.js";
import { getAt, listAt, textAt } from "../json/path.js";
import { codeOf } from "../model/errors.js";
import { fileProblem } from "../model/text-file.js";
import type { Context, Environment } from "./kubeconfig.js";

/** Runs a kubeconfig's exec plugin, and returns the keys of a `user` entry that hold what it gave. */
export async function runExecPlugin(exec: JsonMap, { cluster, env }: Context, signal?: AbortSignal): Promise<JsonMap> {
  const command = String(exec.command);
  // A plugin may print a login address and wait, so on a terminal it speaks for itself.
  const interactive = isatty(0) && exec.interactiveMode !== "Never";
  const child = spawn(command, listAt(exec, "args").map(String), {
    env: { ...env, ...environmentOf(exec, cluster, interactive) },
    signal,
    stdio: [interactive ? "inherit" : "ignore", "pipe", isatty(2) ? "inherit" : "pipe"],
  });
  const [output, complaint, [code]] = await Promise.all([
    child.stdout ? text(child.stdout) : "",
    child.stderr ? text(child.stderr) : "",
    once(child, "close").catch((error: unknown) => {
      const advice = codeOf(error) === "ENOENT" && textAt(exec, "installHint");
      throw new Error(`cannot run the exec plugin ${command}: ${fileProblem(error)}${advice ? `; ${advice}` : ""}`);
    }),
  ]);
  if (code !== 0) throw new Error(`the exec plugin ${command} failed${complaint ? `: ${complaint}` : ""}`);
  return userOf(output, command);
}

function environmentOf(exec: JsonMap, cluster: JsonMap, interactive: boolean): Environment {
  const added = listAt(exec, "env").map((entry) => [getAt(entry, ["name"]), String(getAt(entry, ["value"]) ?? "")]);
  const extension = listAt(cluster, "extensions").find(
    (entry) => textAt(entry, "name") === "client.authentication.k8s.io/exec",
  );
  const info = { ...cluster, extensions: undefined, config: getAt(extension, ["extension"]) };
  const spec = { interactive, cluster: exec.provideClusterInfo ? info : undefined };
  const request = JSON.stringify({ apiVersion: exec.apiVersion, kind: "ExecCredential", spec });
  return { ...Object.fromEntries(added), KUBERNETES_EXEC_INFO: request };
}

function userOf(output: string, command: string): JsonMap {
  let credential: unknown;
  try {
    credential = JSON.parse(output);
  } catch {
    // The parser's message would quote its input, which is a credential.
    throw new Error(`the exec plugin ${command} did not print JSON`);
  }
  const [token, certificate, key] = ["token", "clientCertificateData", "clientKeyData"].map((name) =>
    textAt(credential, "status", name),
  );
  if (certificate && key) {
    return { token, "client-certificate-data": btoa(certificate), "client-key-data": btoa(key) };
  }
  if (token) return { token };
  throw new Error(`the exec plugin ${command} gave neither a token nor a client certificate`);
}
