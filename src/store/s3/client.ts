import { Agent } from "node:https";
import { rootCertificates } from "node:tls";
import { S3Client, type S3ClientConfig } from "@aws-sdk/client-s3";
import { parseKnownFiles } from "@smithy/core/config";
import { HttpsProxyAgent } from "hpagent";
import { getProxyForUrl } from "proxy-from-env";
import { KubestowError, messageOf, UsageError } from "../../model/errors.js";
import { readTextFile } from "../../model/text-file.js";

export type Environment = Record<string, string | undefined>;

export interface S3Options {
  signal?: AbortSignal | undefined;
  /** How long the server, or a source of credentials, may stay silent. */
  silenceMs?: number;
}

export interface S3Connection {
  client: S3Client;
  /** Names the server in errors. */
  server: string;
}

const NODE_WARNING_OFF = "AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED";
const quiet = () => {};

/** A client that is configured as the AWS tools are, and has found its credentials. */
export async function connectS3(env: Environment, { signal, silenceMs = 30_000 }: S3Options): Promise<S3Connection> {
  const profile = (await parseKnownFiles({}))[env.AWS_PROFILE || "default"] ?? {};
  const endpoint = checkEndpoint(env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || profile.endpoint_url);
  const region = env.AWS_REGION || env.AWS_DEFAULT_REGION || profile.region || "us-east-1";
  const style = env.KUBESTOW_S3_ADDRESSING_STYLE || profile["s3.addressing_style"] || "auto";
  const caFile = env.AWS_CA_BUNDLE || profile.ca_bundle;
  const httpsAgent = await agentFor(endpoint?.href ?? `https://s3.${region}.amazonaws.com`, caFile);
  // The SDK resolves the endpoint itself, since a profile's `services` section can also hold one.
  const client = newClient(env, {
    region,
    followRegionRedirects: true,
    forcePathStyle: usesPathStyle(style, Boolean(endpoint ?? profile.services)),
    // Many servers refuse the SDK's checksum trailers. Uploads carry Content-MD5 instead.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
    requestHandler: { httpsAgent, connectionTimeout: Math.min(silenceMs, 10_000), socketTimeout: silenceMs },
    logger: { debug: quiet, info: quiet, warn: quiet, error: quiet },
  });
  await findCredentials(client, silenceMs, signal);
  return { client, server: endpoint?.origin ?? "S3" };
}

/** The SDK announces the end of its support for Node 20 once, from its first constructor, unless this is set. */
function newClient(env: Environment, config: S3ClientConfig): S3Client {
  if (env[NODE_WARNING_OFF] !== undefined) return new S3Client(config);
  env[NODE_WARNING_OFF] = "true";
  try {
    return new S3Client(config);
  } finally {
    delete env[NODE_WARNING_OFF];
  }
}

function checkEndpoint(text: string | undefined): URL | undefined {
  if (!text) return undefined;
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new UsageError("invalid-store", "the S3 endpoint is not an http:// or https:// URL", {
    hint: "set AWS_ENDPOINT_URL to something like https://s3.example.test:9000",
  });
}

/** A server of one's own rarely has a DNS name for each bucket. */
function usesPathStyle(style: string, hasOwnEndpoint: boolean): boolean {
  if (style === "auto") return hasOwnEndpoint;
  if (style === "path" || style === "virtual") return style === "path";
  throw new UsageError("invalid-store", `the S3 addressing style is "${style}", and must be path, virtual or auto`);
}

/** The SDK for JavaScript reads neither `AWS_CA_BUNDLE` nor `HTTPS_PROXY`. */
async function agentFor(url: string, caFile: string | undefined): Promise<Agent> {
  const options = { keepAlive: true, ...(caFile && { ca: [...rootCertificates, await readCaBundle(caFile)] }) };
  const proxy = getProxyForUrl(url);
  return proxy ? new HttpsProxyAgent({ ...options, proxy }) : new Agent(options);
}

async function readCaBundle(file: string): Promise<string> {
  const text = await readTextFile(file, "the CA bundle");
  if (text.includes("-----BEGIN CERTIFICATE-----")) return text;
  throw new UsageError("invalid-store", `the CA bundle ${file} holds no certificate in PEM form`);
}

async function findCredentials(client: S3Client, timeoutMs: number, signal: AbortSignal | undefined): Promise<void> {
  signal?.throwIfAborted();
  let giveUp = quiet;
  const waiting = new Promise<never>((_, reject) => {
    giveUp = () => reject(new Error(`their source did not answer within ${timeoutMs / 1000} s`));
  });
  const timer = setTimeout(giveUp, timeoutMs);
  signal?.addEventListener("abort", giveUp);
  try {
    await Promise.race([client.config.credentials(), waiting]);
  } catch (cause) {
    signal?.throwIfAborted();
    throw new KubestowError("store-credentials", `found no credentials for S3: ${messageOf(cause)}`, {
      cause,
      hint: "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the pod a workload identity",
    });
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", giveUp);
  }
}
