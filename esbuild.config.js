// Replaces dist/cli with a bundle. Loading the libraries file by file takes Node over a second; this takes a fraction.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const OUT = "dist/cli";

/** The Kubernetes client's 800 generated models only define classes, and the CLI uses none of them. */
const pureClient = {
  name: "pure-client",
  setup({ onResolve, resolve }) {
    onResolve({ filter: /^\./ }, async ({ path, importer, resolveDir, kind, pluginData }) => {
      if (pluginData || !importer.includes("client-node")) return undefined;
      return { ...(await resolve(path, { resolveDir, kind, pluginData: true })), sideEffects: false };
    });
  },
};

rmSync(OUT, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/cli/main.ts"],
  outdir: OUT,
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  metafile: true,
  logLevel: "error",
  plugins: [pureClient],
  // Large, and loaded only by the runs that need them.
  external: ["@aws-sdk/*", "@smithy/*", "prom-client", "undici"],
  // Bundled CommonJS modules still require Node's own.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
});

const packages = new Set(
  Object.keys(metafile.inputs).flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []),
);
const licences = [...packages].sort().flatMap((folder) => {
  const files = readdirSync(folder).filter((name) => /^(?:licen[cs]e|notice)/i.test(name));
  return files.map(
    (name) => `${folder.replace(/.*node_modules\//, "")}\n\n${readFileSync(`${folder}/${name}`, "utf8")}`,
  );
});
writeFileSync(`${OUT}/LICENSES.txt`, licences.join("\n\n"));
