// @ts-check
// Runs after tsc. Bundles the CLI and the library with all that they use, so that an install resolves no code of its own.
import { copyFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build, transform } from "esbuild";

const OUT = "dist/cli";
const CIPHER = "src/archive/native-cipher.ts";
/** The source loads these with `require`, when it needs them. Each gets a file, so that other runs do not parse it. */
const LATE = ["re2js", "cli-progress"];
/** @type {import("esbuild").CommonOptions} */
const COMPACT = { platform: "node", target: "node20", minifyWhitespace: true, minifySyntax: true, lineLimit: 200 };

/** @param {string} name */
const compiled = (name) => import(`./dist/${name}.js`);

/** Loading every built-in file fills `PREPARSED`. */
async function preparse() {
  await (await compiled("resourceset/own-rules")).loadBuiltinRules();
  await (await compiled("resourceset/managers")).loadManagers();
  const { FILES, PREPARSED } = await compiled("resourceset/builtin-files");
  const parsed = Object.keys(PREPARSED).join("\n");
  const left = Object.keys(FILES).filter((name) => !/\.rules\.yaml$|\.json$/.test(name) && !parsed.includes(name));
  if (left.length > 0) throw new Error(`not parsed ahead of time: ${left.join(", ")}`);
}

/** @type {import("esbuild").Plugin} */
const noFilesBeside = {
  name: "no-files-beside",
  setup({ onLoad, onResolve }) {
    onResolve({ filter: /^late:/ }, ({ path }) => ({ path: path.replace(/late:(.*)/, "./$1.js"), external: true }));
    onLoad({ filter: /src.(?:model.package|resourceset.builtin-files)\.ts$/ }, async ({ path }) => {
      const values = await compiled(path.replace(/.*src.(.*)\.ts$/, "$1"));
      return { contents: JSON.stringify(values), loader: "json" };
    });
    onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const contents = LATE.reduce(
        (text, name) => text.replaceAll(`createRequire(import.meta.url)("${name}")`, `require("late:${name}").default`),
        readFileSync(path, "utf8"),
      );
      if (contents.includes("import.meta")) throw new Error("import.meta leads nowhere in the executable");
      return { contents, loader: "ts" };
    });
  },
};

/**
 * A package's `name@version`, and its licence. A few have no such file, and give the text in their README, or only the name.
 * @param {string} folder
 * @returns {[string, string]}
 */
function licenceOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  /** @param {RegExp} pattern */
  const read = (pattern) =>
    readdirSync(folder).flatMap((file) => (pattern.test(file) ? readFileSync(`${folder}/${file}`, "utf8") : []));
  const inReadme = /^(?:#+ )?licen[cs]e$.*/ims.exec(read(/^readme/i).join())?.[0];
  return [`${name}@${version}`, read(/^(?:licen[cs]e|notice)/i).join("\n") || inReadme || `Licence: ${license}`];
}

/** @param {string} text */
async function asCommonJs(text) {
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
function compile(code, filename) {
  setFlagsFromString("--no-lazy");
  const script = new Script(`(function(module,exports,require,__filename){${code}\n})`, { filename });
  // V8 takes code only under the flags that were set when it was saved.
  setFlagsFromString("--lazy");
  return script.createCachedData();
}

await preparse();
const { metafile, outputFiles } = await build({
  entryPoints: {
    cli: "src/cli/main.ts",
    library: "src/index.ts",
    ...Object.fromEntries(LATE.map((name) => [name, createRequire(import.meta.url).resolve(name)])),
  },
  outdir: OUT,
  bundle: true,
  splitting: true,
  format: "esm",
  // Split off, a CommonJS module loses its named exports, and the AWS SDK loads its credential providers by those.
  mainFields: ["module", "main"],
  ...COMPACT,
  metafile: true,
  write: false,
  plugins: [noFilesBeside],
  alias: { "@noble/ciphers/chacha.js": `./${CIPHER}` },
});
const outputs = Object.values(metafile.outputs);
const inputs = outputs.flatMap(({ inputs }) => Object.keys(inputs).filter((file) => inputs[file]?.bytesInOutput));
if (!inputs.includes(CIPHER) || inputs.some((file) => file.includes("@noble/ciphers/chacha"))) {
  throw new Error(`age-encryption no longer takes its cipher from ${CIPHER}`);
}

rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT);
// esbuild splits only ES modules, but Node loads CommonJS sooner, and then leaves the unused parts of its own modules alone.
writeFileSync(`${OUT}/package.json`, '{ "type": "commonjs" }\n');
for (const { path, text } of outputFiles) {
  const code = await asCommonJs(text);
  writeFileSync(path, code);
  writeFileSync(`${path}.cache`, compile(code, basename(path)));
}
writeFileSync(`${OUT}/built-with.txt`, `${process.version} ${process.platform} ${process.arch}`);
copyFileSync("src/cli/start.cjs", `${OUT}/main.js`);
const exports = metafile.outputs[`${OUT}/library.js`]?.exports ?? [];
writeFileSync("dist/index.js", `export { ${exports.join(", ")} } from "./cli/library.js";\n`);

const folders = new Set(inputs.flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
const licences = new Map([...folders].sort().map(licenceOf));
writeFileSync(`${OUT}/LICENSES.txt`, [...licences].map(([id, text]) => `==== ${id} ====\n\n${text}\n`).join("\n"));
// For the release's SBOM.
writeFileSync("dist/bundled.json", JSON.stringify([...licences.keys()]));
