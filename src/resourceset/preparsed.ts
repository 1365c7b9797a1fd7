import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { parseJson, stringifyJson } from "../json/json.js";
import { packagePath } from "../model/package.js";

/** Written by the build. Parsing and checking the catalogue anew would take longer than most commands' real work. */
export const PREPARSED_FILE = new URL("../preparsed.json", import.meta.url);

/** What the package's own YAML files parse to, by a digest of their text: a file that was edited is parsed again. */
export const preparsed: Record<string, string> = existsSync(PREPARSED_FILE)
  ? JSON.parse(readFileSync(PREPARSED_FILE, "utf8"))
  : {};

type Parsers = typeof import("./parse.js").PARSERS;

/** Loads the YAML parser and the schemas only for a file that the build has not seen. */
export async function readAs<Sort extends keyof Parsers>(
  sort: Sort,
  path: string,
  text = readFileSync(path, "utf8"),
): Promise<ReturnType<Parsers[Sort]>> {
  const parse = async () => {
    const { PARSERS, setDocument } = await import("./parse.js");
    return PARSERS[sort](setDocument(path, text)) as ReturnType<Parsers[Sort]>;
  };
  if (!path.startsWith(packagePath("resourcesets"))) return parse();
  const key = `${sort}:${createHash("sha256").update(text).digest("hex")}`;
  preparsed[key] ??= stringifyJson(await parse());
  return parseJson(preparsed[key]) as ReturnType<Parsers[Sort]>;
}
