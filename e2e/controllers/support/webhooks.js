// @ts-check
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../../../dist/sandbox/free-port.js";
import { scratch } from "../../support/index.js";

/**
 * An address for one webhook server of `cluster`. `certDir` has `tls.crt` and `tls.key`: the cluster's own, which name
 * 127.0.0.1. `pointHere` copies a CRD or a webhook configuration, with this address in place of each Service.
 * @param {{ caFile: string }} cluster
 */
export async function webhookAddress({ caFile }) {
  const port = await freePort();
  const certDir = scratch();
  copyFileSync(caFile, join(certDir, "tls.crt"));
  copyFileSync(caFile.replace(/\.crt$/, ".key"), join(certDir, "tls.key"));
  const caBundle = readFileSync(caFile, "base64");
  /** @type {(key: string, value: any) => unknown} */
  const here = (key, value) =>
    key === "clientConfig" && value.service
      ? { url: `https://127.0.0.1:${port}${value.service.path ?? ""}`, caBundle }
      : value;
  return { port, certDir, pointHere: (/** @type {object} */ object) => JSON.parse(JSON.stringify(object), here) };
}
