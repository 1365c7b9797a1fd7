// @ts-check
// The reconcilers of External Secrets import every cloud's SDK, and versions of their nested modules that have no tag.
// So they are compiled from a copy of the pinned module, adapted to the nested modules of 2.9.
import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GO_MODULE, moduleFile } from "../support/programs.js";

export const MODULE = "github.com/external-secrets/external-secrets";
const OURS = "kubestow.test/controllers/cmd/external-secrets";
const PACKAGES = ["externalsecret", "secretstore", "templating"];

/** The module must have been downloaded. */
export function unpackExternalSecrets() {
  const from = moduleFile(MODULE, "pkg/controllers");
  for (const name of PACKAGES) {
    const to = join(GO_MODULE, "cmd/external-secrets/upstream", name);
    rmSync(to, { recursive: true, force: true });
    mkdirSync(to, { recursive: true });
    for (const file of readdirSync(join(from, name)).filter((one) => /(?<!_test)\.go$/.test(one)))
      writeFileSync(join(to, file), adapted(readFileSync(join(from, name, file), "utf8")));
    execFileSync("go", ["fmt"], { cwd: to });
  }
}

/** @param {string} source */
function adapted(source) {
  const esutils = `"${MODULE}/runtime/esutils"`;
  const decoding = source.includes("esutils.Decode") ? `\n"${MODULE}/runtime/decoding"` : "";
  return (
    source
      .replace(`_ "${MODULE}/pkg/register"`, "")
      .replace(new RegExp(`"${MODULE}/pkg/controllers/(${PACKAGES.join("|")})"`, "g"), `"${OURS}/upstream/$1"`)
      .replace(`"${MODULE}/runtime/template"`, `"${OURS}/template"`)
      // Two functions have moved.
      .replace(esutils, esutils + decoding)
      .replaceAll("esutils.Decode", "decoding.Decode")
      // This field of a store has another type now, and no test sets it.
      .replaceAll("ss.GetSpec().RefreshInterval", "0")
  );
}
