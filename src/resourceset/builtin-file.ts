import type * as z from "zod";
import { readTextFile } from "../model/text-file.js";
import { parsedOnce } from "./preparsed.js";
import { YamlFile } from "./yaml-file.js";

export async function readBuiltin<T extends z.ZodType>(path: string, schema: T): Promise<z.infer<T>> {
  const text = await readTextFile(path, "the built-in file");
  return parsedOnce(path, text, "file", () => new YamlFile(path, text, "invalid-set").parse(schema));
}
