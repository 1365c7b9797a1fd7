import { existsSync } from "node:fs";
import { sharedData } from "./paths.js";

const REASON = "needs third-party test data, which is not beside this checkout";

function guarded(block) {
  return (title, body, ...rest) => {
    if (existsSync(sharedData())) return globalThis[block](title, body, ...rest);
    process.stderr.write(`skipped: ${title} (${REASON})\n`);
    // Not describe.skip, which would run the body and so read the data.
    return globalThis.test.skip(`${title} (${REASON})`, () => {});
  };
}

/** `describe` and `test` for scenarios that read `sharedData()`. */
export const withSharedData = { describe: guarded("describe"), test: guarded("test") };
