import { basename, dirname, resolve } from "node:path";
import { UsageError } from "../model/errors.js";
import type { Store } from "../model/store.js";
import { FolderStore } from "./folder-store.js";
import { isS3Location, parseS3Location } from "./s3/location.js";

/**
 * The store at a folder's path or at `s3://bucket/prefix`. `env` is the process's own environment, which the AWS SDK
 * also reads by itself. `signal` ends any waiting for a read.
 */
export async function openStore(
  location: string,
  env: Record<string, string | undefined>,
  signal?: AbortSignal,
): Promise<Store> {
  if (isS3Location(location)) {
    const place = parseS3Location(location);
    const { S3Store } = await import("./s3/s3-store.js");
    return S3Store.open(place, env, { signal });
  }
  const scheme = /^[a-z][a-z0-9+.-]+:\/\//i.exec(location)?.[0];
  if (scheme || location === "") {
    // The rest of a URL may hold a password.
    throw new UsageError("invalid-store", scheme ? `a store cannot start with ${scheme}` : "the store is empty text", {
      hint: "give a folder's path or s3://bucket/prefix; an S3 server's address goes in AWS_ENDPOINT_URL",
    });
  }
  return new FolderStore(location);
}

/** The same location from any working folder. */
export function absoluteLocation(location: string): string {
  return isS3Location(location) ? location : resolve(location);
}

/** Splits the location of a file into its store's location and its name. */
export function splitLocation(location: string): { store: string; name: string } {
  if (!isS3Location(location)) return { store: dirname(location), name: basename(location) };
  const { bucket, prefix } = parseS3Location(location);
  if (prefix === "" || location.endsWith("/")) {
    throw new UsageError("usage", `${location} is a store, not an archive`, {
      hint: "pass it to --store, and name the archive as `latest`",
    });
  }
  const name = location.slice(location.lastIndexOf("/") + 1);
  return { store: `s3://${bucket}/${prefix.slice(0, -name.length - 1)}`, name };
}
