import * as z from "zod";
import { rulesFile } from "./restore-schema.js";
import { setFile } from "./schema.js";

/** The JSON Schema of set and rules files, for editors. Globs, paths and selectors are plain strings in it. */
export function editorSchema(): unknown {
  const files = z.union([setFile, rulesFile]).meta({ title: "kubestow ResourceSet or RestoreRules" });
  return z.toJSONSchema(files, { io: "input", target: "draft-7", unrepresentable: "any" });
}
