import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT, run, scratch } from "../support/index.js";
import { resolveScenario } from "./scenarios.js";

const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
const identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"];
const gitIn = (cwd, ...args) =>
  execFileSync("git", [...identity, ...args], { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();

const repository = scratch();
const git = (...args) => gitIn(repository, ...args);
const commit = (subject) => git("commit", "--allow-empty", "-m", subject);

/** The subjects of the two commits. */
function resolved(name, variables = {}, where = repository) {
  const { from, to } = resolveScenario(name, where, variables);
  return [from, to].map((hash) => gitIn(where, "log", "-1", "--format=%s", hash));
}

beforeAll(() => {
  git("init", "-b", "main");
  for (const version of ["1.2", "1.9", "1.10"]) {
    commit(`${version}.0`);
    git("tag", "-a", "-m", version, `v${version}.0`);
    git("switch", "-c", `release-${version}`);
    commit(`${version}.1`);
    git("tag", `v${version}.1`);
    git("switch", "main");
  }
  commit("main");
  for (const branch of ["release-2.0-rc", "fix/how-to-sign", "a", "b", "a-to-b"]) git("branch", branch);
  git("switch", "-c", "topic");
  commit("topic");
  git("tag", "v9.0.0");
});
afterEach(() => {
  git("switch", "topic");
});

test.each([
  ["upgrade-from-v1.2.0", "1.2.0", "topic"],
  ["upgrade-to-release-1.9", "topic", "1.9.1"],
  ["upgrade-from-v1.2.1-to-main", "1.2.1", "main"],
  ["upgrade-from-fix/how-to-sign", "main", "topic"],
  ["upgrade-from-fix/how-to-sign-to-v1.9.0", "main", "1.9.0"],
  ["upgrade-from-prev-tag", "1.10.0", "topic"],
  ["upgrade-from-prev-release-branch", "1.10.1", "topic"],
  ["upgrade-from-prev-release-branch-to-prev-tag", "1.10.1", "1.10.0"],
])("%s", (name, from, to) => {
  expect(resolved(name)).toEqual([from, to]);
});

test("on a release branch, or aimed at one, looks at that branch and the one before it", () => {
  const aimed = { KUBESTOW_TARGET_BRANCH: "release-1.9" };
  expect(resolved("upgrade-from-prev-tag", aimed)).toEqual(["1.9.1", "topic"]);
  expect(resolved("upgrade-from-prev-release-branch", aimed)).toEqual(["1.2.1", "topic"]);
  git("switch", "release-1.10");
  expect(resolved("upgrade-from-prev-release-branch")).toEqual(["1.9.1", "1.10.1"]);
  git("switch", "release-1.2");
  expect(() => resolved("upgrade-from-prev-release-branch")).toThrow("release-1.2");
});

test("finds the branches that a clone has only from its origin, and says when it has no tag", () => {
  const clone = scratch();
  git("clone", "--no-tags", ".", clone);
  expect(resolved("upgrade-from-prev-release-branch-to-release-1.2", {}, clone)).toEqual(["1.10.1", "1.2.1"]);
  expect(() => resolved("upgrade-from-prev-tag", {}, clone)).toThrow(/main.*tag/);
});

test.each([
  ["upgrade-from-nowhere", '"nowhere"'],
  ["upgrade-from-main-to-nowhere", '"nowhere"'],
  ["upgrade-from-a-to-b", /a-to-b.*HEAD/],
  ...["", "main~1", "--all", "a..b", "a b", "a;b"].map((revision) => [`upgrade-to-${revision}`, `"${revision}"`]),
])("refuses %s", (name, fact) => {
  expect(() => resolved(name)).toThrow(fact);
});

test("the runner stops at a bad scenario, and hands other arguments to jest", async () => {
  const runner = (...args) => run(process.execPath, [join(ROOT, "e2e/run.js"), ...args]);
  expect(await runner("upgrade-from-a~1")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^[^\n]*a~1[^\n]*\n$/),
  });
  const { stdout } = await runner("upgrade-to-HEAD", "--listTests");
  expect(stdout.match(/[\w-]+\.test\.ts/g)).toEqual(["upgrade.test.ts"]);
});
