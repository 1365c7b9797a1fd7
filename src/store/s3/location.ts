import { UsageError } from "../../model/errors.js";

export interface S3Location {
  bucket: string;
  /** Empty, or ending in a slash, so that `prod` never takes in `prod2`. */
  prefix: string;
}

/** Also true for `s3:/bucket`, which must not quietly become a local folder. */
export function isS3Location(location: string): boolean {
  return /^s3:/i.test(location);
}

/** As in the AWS tools, the prefix is plain text: `%`, `?` and `#` stand for themselves. */
export function parseS3Location(location: string): S3Location {
  const [, bucket, path = ""] = /^s3:\/\/([a-z0-9][\w.-]{0,254})(?:\/(.*))?$/is.exec(location) ?? [];
  if (bucket === undefined) {
    // Not quoted, since some tools take credentials in this URL.
    throw new UsageError("invalid-store", "an S3 location has the form s3://bucket/prefix", {
      hint: "the server's address goes in AWS_ENDPOINT_URL, and credentials in the usual AWS variables or files",
    });
  }
  const segments = path === "" ? [] : path.replace(/\/$/, "").split("/");
  if (segments.some((segment) => /^\.{0,2}$|\p{Cc}/u.test(segment))) {
    const message = `${location} has a part that is empty, is "." or "..", or holds a control character`;
    throw new UsageError("invalid-store", message);
  }
  return { bucket, prefix: segments.map((segment) => `${segment}/`).join("") };
}
