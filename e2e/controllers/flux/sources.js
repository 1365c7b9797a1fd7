// @ts-check
// Git repositories and Helm repositories, served on loopback.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { onCleanUp, scratch } from "../../support/index.js";

/** @typedef {Record<string, string | object | null>} Files By path. An object is written as JSON, and `null` removes. */

/** @type {(folder: string, files: Files) => void} */
function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    if (content === null) rmSync(path, { recursive: true });
    else writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content));
  }
}

/** @type {(listener: import("node:http").RequestListener) => Promise<string>} */
async function serve(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onCleanUp(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** A repository with the branch `main`. `commit` returns the revision as Flux spells it. */
export async function gitRepository() {
  const folder = scratch();
  const env = { PATH: process.env.PATH, HOME: folder, GIT_CONFIG_NOSYSTEM: "1" };
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.test"];
  /** @param {string[]} args */
  const git = (...args) => execFileSync("git", [...author, ...args], { cwd: folder, env, encoding: "utf8" }).trim();
  git("init", "--quiet", "--initial-branch", "main");

  const url = await serve((request, response) => {
    const isListing = request.method === "GET";
    response.setHeader("content-type", `application/x-git-upload-pack-${isListing ? "advertisement" : "result"}`);
    if (isListing) response.write("001e# service=git-upload-pack\n0000");
    const args = ["upload-pack", "--stateless-rpc", ...(isListing ? ["--advertise-refs"] : []), folder];
    const { stdin, stdout } = spawn("git", args, { env, stdio: ["pipe", "pipe", "ignore"] });
    request.pipe(stdin).on("error", () => response.destroy());
    stdout.pipe(response);
  });

  /** @param {Files} files */
  function commit(files) {
    writeFiles(folder, files);
    git("add", "--all");
    git("commit", "--quiet", "--message", "Change the manifests");
    return `main@sha1:${git("rev-parse", "HEAD")}`;
  }
  return { url: `${url}/repository.git`, commit };
}

/**
 * Serves one chart at version 1.0.0, and returns the repository's URL.
 * @type {(name: string, files: Files) => Promise<string>}
 */
export function helmRepository(name, files) {
  const folder = scratch();
  const chart = { apiVersion: "v2", name, version: "1.0.0" };
  writeFiles(join(folder, name), { "Chart.yaml": chart, ...files });
  const packed = execFileSync("tar", ["-czf", "-", "-C", folder, name], {
    env: { ...process.env, COPYFILE_DISABLE: "1" },
  });
  const digest = createHash("sha256").update(packed).digest("hex");
  const index = JSON.stringify({ apiVersion: "v1", entries: { [name]: [{ ...chart, digest, urls: ["chart.tgz"] }] } });
  return serve(({ url }, response) => response.end(url === "/index.yaml" ? index : packed));
}
