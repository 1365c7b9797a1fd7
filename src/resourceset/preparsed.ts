import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { parseJson, stringifyJson } from "../model/json.js";
import { packagePath } from "../model/package.js";

/** Written by the build. Parsing and checking the catalogue anew would take longer than most commands' real work. */
export const PREPARSED_FILE = new URL("../preparsed.json", import.meta.url);

/** What the package's own YAML files parse to, by a digest of their text: a file that was edited is parsed again. */
export const preparsed: Record<string, string> = existsSync(PREPARSED_FILE)
  ? JSON.parse(readFileSync(PREPARSED_FILE, "utf8"))
  : {};

/** `purpose` tells apart two ways to parse one file. */
export function parsedOnce<T>(path: string, text: string, purpose: string, parse: () => T): T {
  if (!path.startsWith(packagePath("resourcesets"))) return parse();
  const key = `${purpose}:${createHash("sha256").update(text).digest("hex")}`;
  preparsed[key] ??= stringifyJson(parse());
  return parseJson(preparsed[key]) as T;
}
