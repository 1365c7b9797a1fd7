// @ts-check
import { readdirSync, readFileSync } from "node:fs";

/**
 * The licence of each package that one of these files belongs to, by `name@version`.
 * @param {string[]} files
 */
export function licencesOf(files) {
  const folders = new Set(files.flatMap((file) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
  return new Map([...folders].sort().map(licenceOf));
}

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
