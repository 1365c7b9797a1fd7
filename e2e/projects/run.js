// @ts-check
// Restores each round of other projects' installations into an empty cluster, and over a second installation.
// With --alone, it restores each project by itself instead.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { cleanUp, freshCluster, SERVICE_CIDRS, sharedData, workspace } from "../support/index.js";
import { keyOf, restoreEachAlone } from "./alone.js";
import { checkBundles } from "./certificates.js";
import { install, readProjects } from "./install.js";

/**
 * @import { Cluster, Project } from "./install.js"
 * @import { Run } from "../support/results.js"
 */

/** @type {(run: Run) => string[]} */
function faultsOf({ code, report, stderr }) {
  if (!report?.objects) return [`exit ${code}: ${report?.error?.message ?? stderr}`];
  const unfinished = report.objects.filter(({ outcome }) => outcome === "failed" || outcome === "blocked");
  return unfinished.map(({ id, outcome, reason }) => `${id} ${outcome}: ${reason}`);
}

/** @type {(name: string, run: Run) => void} */
function save(name, { stdout }) {
  const folder = process.env.KUBESTOW_TEST_REPORTS;
  if (folder) writeFileSync(join(folder, `${name}.json`), stdout);
}

/** @param {Run} run */
function summaryOf({ report }) {
  const outcomes = report?.objects?.map(({ outcome }) => outcome) ?? [];
  const counts = [...new Set(outcomes)].sort().map((one) => `${outcomes.filter((each) => each === one).length} ${one}`);
  return counts.join(", ") || "no report";
}

/** @type {(cluster: Cluster, expected: Awaited<ReturnType<typeof checkBundles>>) => Promise<string[]>} */
async function bundleFaults(cluster, expected) {
  const found = new Map((await checkBundles(cluster)).map((one) => [one.name, one]));
  return expected.flatMap(({ name, stored }) => {
    const one = found.get(name) ?? { fault: "it is missing", stored };
    const fault = one.fault ?? (one.stored !== stored && "its server has been given another certificate");
    return fault ? `${name}: ${fault}` : [];
  });
}

/** One cluster runs at a time. @type {(projects: Project[]) => Promise<{ summary: string, faults: string[] }>} */
async function runRound(projects) {
  const round = projects[0]?.round;
  const work = await workspace();
  const source = await freshCluster({ serviceCidr: SERVICE_CIDRS.source });
  const installed = await install(source, projects, { failOpen: false });
  const archived = await checkBundles(source);
  const backup = await work.backup(source, "cluster");
  await source.stop();
  save(`${round}-backup`, backup);
  if (!backup.report?.archive) throw new Error(`the backup failed: ${backup.stderr}`);

  const [parts, faults] = [
    [`${installed.length} objects, ${archived.length} CA bundles`],
    /** @type {string[]} */ ([]),
  ];
  if (alone) {
    const installedBy = new Map();
    for (const { object, project } of installed)
      installedBy.set(keyOf(object), [...(installedBy.get(keyOf(object)) ?? []), project]);
    faults.push(...(await restoreEachAlone(work, backup.report.archive, projects, installedBy)));
  }
  for (const isInstalled of alone ? [] : [false, true]) {
    const target = await freshCluster({ serviceCidr: SERVICE_CIDRS.target });
    if (isInstalled) await install(target, projects, { failOpen: true });
    const expected = isInstalled ? await checkBundles(target) : archived;
    const run = await work.restore(target, backup.report.archive, "--yes");
    const label = isInstalled ? "installed" : "empty";
    save(`${round}-${label}`, run);
    parts.push(`${label}: ${summaryOf(run)}`);
    faults.push(...[...faultsOf(run), ...(await bundleFaults(target, expected))].map((one) => `${label}: ${one}`));
    await target.stop();
  }
  return { summary: parts.join("; "), faults };
}

/** @type {(message: string) => never} */
function refuse(message) {
  console.error(message);
  process.exit(2);
}

if (!existsSync(sharedData("projects"))) refuse(`${sharedData("projects")} is missing; set KUBESTOW_TEST_DATA`);
const projects = readProjects();
const known = [...new Set(projects.map(({ round }) => String(round)))].sort();
const { values, positionals: asked } = parseArgs({ options: { alone: { type: "boolean" } }, allowPositionals: true });
const { alone } = values;
if (asked.some((round) => !known.includes(round))) refuse(`the rounds are ${known.join(", ")}`);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => cleanUp().finally(() => process.exit(130)));

try {
  for (const round of asked.length > 0 ? asked : known) {
    const { summary, faults } = await runRound(projects.filter((one) => String(one.round) === round));
    console.log(`round ${round}: ${faults.length === 0 ? "ok" : "FAILED"}; ${summary}`);
    for (const fault of faults) console.error(`  ${fault}`);
    if (faults.length > 0) process.exitCode = 1;
  }
} finally {
  await cleanUp();
}
