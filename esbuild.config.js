// @ts-check
// Runs after tsc. Bundles the CLI and the library with all that they use, so that an install resolves no code of its own.
import { copyFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename } from "node:path";
import { build } from "esbuild";
import { asCommonJs, COMPACT, compile } from "./build/commonjs.js";
import { licencesOf } from "./build/licences.js";

const OUT = "dist/cli";
const CIPHER = "src/archive/native-cipher.ts";
/** The source loads these with `require`, when it needs them. Each gets a file, so that other runs do not parse it. */
const LATE = ["re2js", "cli-progress"];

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

const licences = licencesOf(inputs);
writeFileSync(`${OUT}/LICENSES.txt`, [...licences].map(([id, text]) => `==== ${id} ====\n\n${text}\n`).join("\n"));
// For the release's SBOM.
writeFileSync("dist/bundled.json", JSON.stringify([...licences.keys()]));
