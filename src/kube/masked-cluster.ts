import { maskText } from "../compare/masking-text.js";
import { secretValues } from "../compare/masking-values.js";
import type { JsonMap } from "../json/json.js";
import { textAt } from "../json/path.js";
import { type Address, ApiError, type Cluster, type Patch, type Written } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { SECRETS } from "../model/id.js";

interface SecretWrite {
  address: Address;
  /** An object or a patch. */
  sent: Patch;
  isCreate?: boolean;
}

/** The server quotes the values that it refuses, whole objects among them. */
const INVALID_VALUE = /Invalid value: (?:"(?:[^"\\]|\\.)*"|.*[}\]]): /gs;

/**
 * The same cluster, with no Secret's values in what the server says about a write to one. Reads pass through no
 * admission, so their refusals quote nothing. Each method is spelt out, so that a new one cannot go around this unseen.
 */
export function withSecretsMasked(cluster: Cluster): Cluster {
  const guard = <T>(request: Promise<T>, write: SecretWrite): Promise<T> =>
    write.address.resource === SECRETS
      ? request.catch(async (error: unknown) => Promise.reject(await maskedError(error, write, cluster)))
      : request;
  const guardWrite = (request: Promise<Written>, write: SecretWrite): Promise<Written> =>
    write.address.resource === SECRETS
      ? guard(request, write).then((written) => ({ ...written, warnings: maskedWarnings(written, write) }))
      : request;
  return {
    server: cluster.server,
    concurrency: cluster.concurrency,
    version: () => cluster.version(),
    discover: () => cluster.discover(),
    revision: (collection) => cluster.revision(collection),
    list: (collection, options) => cluster.list(collection, options),
    get: (address) => cluster.get(address),
    schemas: (apiVersion) => cluster.schemas(apiVersion),
    now: () => cluster.now(),
    pause: (ms) => cluster.pause(ms),
    close: () => cluster.close(),
    withSignal: (signal, urgent) => withSecretsMasked(cluster.withSignal(signal, urgent)),
    create(collection, sent, options) {
      const { resource, version, namespace } = collection;
      const address = { resource, version, namespace, name: textAt(sent, "metadata", "name") ?? "" };
      return guardWrite(cluster.create(collection, sent, options), { address, sent, isCreate: true });
    },
    replace: (address, sent, options) => guardWrite(cluster.replace(address, sent, options), { address, sent }),
    patch: (address, sent, options) => guardWrite(cluster.patch(address, sent, options), { address, sent }),
    delete: (address, seen) => guard(cluster.delete(address, seen), { address, sent: {} }),
  };
}

/** A warning about an update may quote the values that it replaced, which nobody can read any more. */
function maskedWarnings({ object, warnings }: Written, { sent, isCreate }: SecretWrite): string[] {
  return warnings.map((warning) => maskText(warning, isCreate ? [sent, object].flatMap(secretValues) : undefined));
}

async function maskedError(error: unknown, write: SecretWrite, cluster: Cluster): Promise<unknown> {
  if (error instanceof ApiError)
    return isPlainMiss(error) ? error : maskedRefusal(error, await valuesSeen(write, cluster));
  if (!(error instanceof KubestowError && error.cause instanceof ApiError)) return error;
  // The connection was given up, and its error repeats the last answer.
  const cause = maskedRefusal(error.cause, undefined);
  const message = error.message.replace(error.cause.message, () => cause.message);
  return new KubestowError(error.code, message, { cause, hint: error.hint });
}

/** These are frequent, and hold only names. A webhook can deny with any status, but is then named. */
function isPlainMiss({ status, message }: ApiError): boolean {
  return (status === 404 || status === 409) && !message.includes('webhook "');
}

/** The values that admission saw, or `undefined` if some cannot be known. */
async function valuesSeen({ address, sent, isCreate }: SecretWrite, cluster: Cluster): Promise<Buffer[] | undefined> {
  try {
    const live = address.name ? await cluster.get(address) : undefined;
    if (!live && !isCreate) return undefined;
    return [live?.view, ...(Array.isArray(sent) ? sent.map(asMergePatch) : [sent])].flatMap(secretValues);
  } catch {
    // Whatever stops this read, the refusal is what the caller must hear.
    return undefined;
  }
}

function asMergePatch({ path, value }: JsonMap): unknown {
  const keys = String(path).split("/").slice(1);
  return keys.reduceRight((inner, key) => ({ [key]: inner }), value);
}

function maskedRefusal({ status, body, fields }: ApiError, values: Buffer[] | undefined): ApiError {
  const mask = <T extends { message?: string }>(part: T): T =>
    part.message ? { ...part, message: maskText(part.message.replace(INVALID_VALUE, ""), values, fields) } : part;
  const causes = body.details?.causes?.map(mask);
  return new ApiError(status, { ...mask(body), ...(causes && { details: { ...body.details, causes } }) });
}
