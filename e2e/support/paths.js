import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = resolve(fileURLToPath(import.meta.url), "../../..");
export const CLI = join(ROOT, "dist/cli/main.js");

export const fixture = (...parts) => join(ROOT, "e2e/fixtures", ...parts);

/** Other projects' CRDs and archives, read in place where they lie beside the checkout. */
export const sharedData = (...parts) => resolve(ROOT, process.env.KUBESTOW_TEST_DATA || "../shared/data", ...parts);
