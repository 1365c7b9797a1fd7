import { mustRun, ROOT, scratch, sharedClusters, unique, withOwnLock } from "../support/index.js";
import { contentAt, loadSample, sampleSet } from "../support/sample.js";
import { buildCommit } from "./build.js";
import { git, resolveScenario } from "./scenarios.js";

const { source, target } = sharedClusters();

/** Those that `npm run e2e` was given; otherwise one that needs no tag and no branch. */
function scenarios() {
  const chosen = JSON.parse(process.env.KUBESTOW_TEST_UPGRADES ?? "[]");
  if (chosen.length > 0) return chosen;
  const oldest = git(ROOT, "rev-list", "--reverse", "--abbrev-commit", "HEAD", "--", "e2e/formats")?.split("\n")[0];
  return oldest ? [resolveScenario(`upgrade-from-${oldest}`, ROOT)] : [];
}

async function upgrade({ from, to }) {
  const [writer, reader] = await Promise.all([from, to].map(buildCommit));
  const name = unique("upgrade");
  const before = await loadSample(source, name);
  const cwd = scratch({ "set.json": sampleSet(name) });
  const cli = (program, cluster, ...args) =>
    mustRun(process.execPath, [program, ...withOwnLock(args, cluster), "-o", "json"], { cluster, cwd });

  const { recipient } = (await cli(writer, source, "keygen", "key.txt")).report;
  await cli(writer, source, "keygen", "--signing", "sign.pem");
  const backup = await cli(writer, source, "backup", "--set", "set.json", "-r", recipient, "--sign-key", "sign.pem");
  const { report } = await cli(
    reader,
    target,
    "restore",
    backup.report.archive,
    "-i",
    "key.txt",
    "--trust",
    "sign.pem.pub",
  );

  expect(report.counts.created).toBe(Object.keys(before).length);
  expect(await contentAt(target, Object.keys(before))).toEqual(before);
}

const all = scenarios();
if (all.length === 0) test.skip("an upgrade (needs the git history, which this copy lacks)", () => {});
for (const scenario of all) {
  const [from, to] = [scenario.from, scenario.to].map((commit) => commit.slice(0, 8));
  test(`${scenario.name}: ${to} restores what ${from} backed up`, () => upgrade(scenario), 600_000);
}
