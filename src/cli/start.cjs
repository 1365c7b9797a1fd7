#!/usr/bin/env node
// @ts-check
// The CLI's first script, in the package and in the executable. It loads each file of the bundle when it is needed,
// with the code that the build has compiled for it.
const { readFileSync } = require("node:fs");
const { getRawAsset, isSea } = require("node:sea");
const { Script } = require("node:vm");

/** @param {string} id */
const read = (id) =>
  isSea() ? Buffer.from(/** @type {ArrayBuffer} */ (getRawAsset(id))) : readFileSync(`${__dirname}/${id}`);

// V8 refuses the code of another version, but may crash on that of another processor.
const isBuiltHere = `${read("./built-with.txt")}` === `${process.version} ${process.platform} ${process.arch}`;

/** @type {Map<string, { exports: unknown }>} */
const loaded = new Map();

/** @param {string} id */
function load(id) {
  if (!id.startsWith("./")) return require(id);
  let module = loaded.get(id);
  if (!module) {
    module = { exports: {} };
    loaded.set(id, module);
    const options = { filename: id, cachedData: isBuiltHere ? read(`${id}.cache`) : undefined };
    const script = new Script(`(function(module,exports,require,__filename){${read(id)}\n})`, options);
    script.runInThisContext()(module, module.exports, load, __filename);
  }
  return module.exports;
}

load("./cli.js");
