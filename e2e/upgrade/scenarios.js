// Turns a scenario's name into two commits.
import { spawnSync } from "node:child_process";

const REVISION = /^[A-Za-z0-9](?!.*\.\.)[A-Za-z0-9./-]*$/;
const RELEASE_BRANCH = /^release-(\d+)\.(\d+)$/;

export class ScenarioError extends Error {}

export const isScenario = (argument) => /^upgrade-(?:from|to)-/.test(argument);

/** The output of git, or `undefined` if it failed. */
export function git(repository, ...args) {
  const { status, stdout } = spawnSync("git", ["-C", repository, ...args], { encoding: "utf8" });
  return status === 0 ? stdout.trim() : undefined;
}

/** `{ name, from, to }`, with the hashes of the commit that backs up and the one that restores. */
export function resolveScenario(name, repository, env = {}) {
  // A revision may itself hold "-to-", so each way to read the name is tried.
  const readings = readingsOf(name).map((revisions) => {
    try {
      const [from, to] = revisions.map((revision) => commitOf(revision, repository, env));
      return { revisions, scenario: { name, from, to } };
    } catch (error) {
      if (!(error instanceof ScenarioError)) throw error;
      return { revisions, problem: error.message };
    }
  });
  const possible = readings.filter(({ scenario }) => scenario);
  if (possible.length === 1) return possible[0].scenario;
  if (possible.length === 0) throw new ScenarioError(`${name}: ${readings[0].problem}`);
  const ways = possible.map(({ revisions }) => revisions.join(" to ")).join(", or ");
  throw new ScenarioError(`${name} can mean ${ways}; name a commit by its hash`);
}

function readingsOf(name) {
  if (name.startsWith("upgrade-to-")) return [["HEAD", name.slice("upgrade-to-".length)]];
  const rest = name.slice("upgrade-from-".length);
  const splits = [...rest.matchAll(/(?=-to-)/g)].map(({ index }) => [rest.slice(0, index), rest.slice(index + 4)]);
  return [...splits, [rest, "HEAD"]];
}

function commitOf(revision, repository, env) {
  if (revision === "prev-tag") return previousTag(repository, targetBranch(repository, env));
  if (revision === "prev-release-branch") return previousRelease(repository, targetBranch(repository, env));
  if (!REVISION.test(revision)) {
    throw new ScenarioError(`"${revision}" is not a revision: use letters, digits, dots, dashes and slashes`);
  }
  return existingCommit(revision, repository);
}

/** A fresh clone has most branches only under `origin/`. */
function existingCommit(revision, repository) {
  const verify = (name) => git(repository, "rev-parse", "--verify", "--quiet", "--end-of-options", `${name}^{commit}`);
  const commit = verify(revision) ?? verify(`origin/${revision}`);
  if (!commit) throw new ScenarioError(`there is no revision "${revision}"; a shallow clone may need to fetch it`);
  return commit;
}

/** The branch that the current commit is meant for. */
function targetBranch(repository, env) {
  const current = git(repository, "branch", "--show-current") ?? "";
  return env.KUBESTOW_TARGET_BRANCH || (RELEASE_BRANCH.test(current) ? current : "main");
}

function previousTag(repository, branch) {
  const tag = git(repository, "describe", "--tags", "--abbrev=0", existingCommit(branch, repository));
  if (!tag) throw new ScenarioError(`the branch ${branch} has no tag`);
  return existingCommit(`refs/tags/${tag}`, repository);
}

function previousRelease(repository, branch) {
  const refs = git(repository, "for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes/origin") ?? "";
  const releases = refs
    .split("\n")
    .map((ref) => ({ ref, name: ref.replace(/^refs\/(?:heads|remotes\/origin)\//, "") }))
    .filter(({ name }) => RELEASE_BRANCH.test(name) && (!RELEASE_BRANCH.test(branch) || byVersion(name, branch) < 0))
    .sort((a, b) => byVersion(b.name, a.name));
  if (releases.length === 0) throw new ScenarioError(`there is no branch release-X.Y before ${branch}`);
  return existingCommit(releases[0].ref, repository);
}

const byVersion = (a, b) => a.localeCompare(b, "en", { numeric: true });
