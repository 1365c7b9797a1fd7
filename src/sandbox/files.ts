import { generateKeyPairSync, randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";

/** Relative to the private folder, where every program runs. */
export const FILES = {
  /** The API server writes it, with the CA that signed it. */
  ca: "certs/apiserver.crt",
  egress: "egress.json",
  kubeconfig: "kubeconfig",
  signingKey: "service-account.key",
  tokens: "tokens.csv",
} as const;

/** All that the API server dials, except etcd, goes to a proxy socket that nothing ever creates. */
const NO_EGRESS = {
  apiVersion: "apiserver.k8s.io/v1beta1",
  kind: "EgressSelectorConfiguration",
  egressSelections: ["cluster", "controlplane"].map((name) => ({
    name,
    connection: { proxyProtocol: "HTTPConnect", transport: { uds: { udsName: "sandbox-is-isolated" } } },
  })),
};

/** Writes what the API server reads at its start, and returns the administrator's token. */
export async function writeServerFiles(folder: string): Promise<string> {
  const token = randomBytes(24).toString("hex");
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  await write(folder, FILES.tokens, `${token},admin,admin,system:masters\n`);
  await write(folder, FILES.signingKey, privateKey.export({ type: "pkcs1", format: "pem" }));
  await write(folder, FILES.egress, JSON.stringify(NO_EGRESS));
  return token;
}

export async function writeKubeconfig(folder: string, server: string, token: string): Promise<void> {
  const name = "sandbox";
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: { server, "certificate-authority": join(folder, FILES.ca) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
  await write(folder, FILES.kubeconfig, JSON.stringify(config, null, 2));
}

function write(folder: string, name: string, content: string | Buffer): Promise<void> {
  return writeFile(join(folder, name), content, { mode: 0o600 });
}
