// @ts-check
// A file of the bundle as `src/cli/start.cjs` loads it.
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { transform } from "esbuild";

/** @type {import("esbuild").CommonOptions} */
export const COMPACT = {
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
};

/**
 * esbuild splits only ES modules, but Node loads CommonJS sooner, and then leaves the unused parts of its own modules alone.
 * @param {string} text
 */
export async function asCommonJs(text) {
  const url = text.includes("import.meta")
    ? 'const moduleUrl = require("node:url").pathToFileURL(__filename).href;'
    : "";
  const { code } = await transform(text, {
    ...COMPACT,
    format: "cjs",
    supported: { "dynamic-import": false },
    define: { "import.meta.url": "moduleUrl" },
    banner: `"use strict";${url}`,
  });
  // esbuild puts a second getter before each export, and V8 cannot inline that one.
  const direct = code.replace(
    /__toCommonJS\(\s*stdin_exports\s*\)/,
    '__defProp(stdin_exports,"__esModule",{value:true})',
  );
  if (direct === code && /\bexport\s*\{\s*\w/.test(text))
    throw new Error("esbuild now writes its exports in another way");
  return direct;
}

/**
 * V8's code for every function in a file, which it would otherwise compile at the first call.
 * @param {string} code
 * @param {string} filename
 */
export function compile(code, filename) {
  setFlagsFromString("--no-lazy");
  const script = new Script(`(function(module,exports,require,__filename){${code}\n})`, { filename });
  // V8 takes code only under the flags that were set when it was saved.
  setFlagsFromString("--lazy");
  return script.createCachedData();
}

/** @param {number} calls */
const sizeWith = (calls) => compile(`exports.unused=(a)=>{${"a.b(a.c);".repeat(calls)}}`, "sample").length;
if (sizeWith(1000) < sizeWith(1) + 1000)
  throw new Error("--no-lazy no longer makes V8 compile a function before its first call");
