import { env } from "node:process";
import type { Archive } from "../archive/archive.js";
import { holdsKeyOf } from "../archive/signature.js";
import { type Candidate, entriesOf } from "../collector/own-credentials.js";
import { SECRETS } from "../model/id.js";

/** Finds the Secrets with an archive's signing key or its store's credentials, also under a name that is newer than it. */
export function credentialsFinder({
  closing,
  signature,
  location,
}: Archive): (object: Omit<Candidate, "bytes">) => boolean {
  const withheld = new Set(closing.withheld?.map(({ id }) => id));
  const password = (location.startsWith("s3://") && env.AWS_SECRET_ACCESS_KEY) || undefined;
  const isOwn = ([, text]: [string, string]) =>
    text === password || (signature !== undefined && holdsKeyOf(text, signature));
  return ({ id, type, view }) => withheld.has(id) || (type.resource === SECRETS && entriesOf(view).some(isOwn));
}
