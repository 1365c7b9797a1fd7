// @ts-check
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "../../support/paths.js";

export const GO_MODULE = join(ROOT, "e2e/controllers");

/** A program that build.js has built, by the last part of its package's path. @param {string} name */
export const programPath = (name) => join(GO_MODULE, "bin", name);

/**
 * A path inside the pinned version of a module, such as that of its CRDs.
 * @type {(module: string, ...parts: string[]) => string}
 */
export function moduleFile(module, ...parts) {
  const folder = execFileSync("go", ["list", "-m", "-f", "{{.Dir}}", module], { cwd: GO_MODULE, encoding: "utf8" });
  return join(folder.trim(), ...parts);
}
