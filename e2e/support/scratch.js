import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onCleanUp } from "./cleanup.js";

/** A new folder that holds `files` (`{ "relative/path": content }`) and is removed by `cleanUp`. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), "kubestow-test-"));
  onCleanUp(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}

/** A name for a namespace or an API group that no other test uses. */
export const unique = (prefix = "t") => `${prefix}-${randomBytes(4).toString("hex")}`;
