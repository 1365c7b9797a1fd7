// `npm run e2e`: resolves the upgrade scenarios among the arguments, and hands the rest to jest.
import { spawn } from "node:child_process";
import { ROOT } from "./support/paths.js";
import { isScenario, resolveScenario, ScenarioError } from "./upgrade/scenarios.js";

const args = process.argv.slice(2);
const namesScenario = (argument, index) =>
  isScenario(argument) && !["-t", "--testNamePattern"].includes(args[index - 1]);

function scenarios() {
  try {
    return args.filter(namesScenario).map((name) => resolveScenario(name, ROOT, process.env));
  } catch (error) {
    if (!(error instanceof ScenarioError)) throw error;
    console.error(error.message);
    process.exit(2);
  }
}

const chosen = scenarios();
const jest = spawn(
  process.execPath,
  [
    ...["--experimental-vm-modules", "--disable-warning=ExperimentalWarning", "node_modules/jest/bin/jest.js"],
    ...["--selectProjects", "e2e", "--no-watchman"],
    ...(chosen.length > 0 ? ["e2e/upgrade/upgrade.test.ts"] : []),
    ...args.filter((argument, index) => !namesScenario(argument, index)),
  ],
  { cwd: ROOT, stdio: "inherit", env: { ...process.env, KUBESTOW_TEST_UPGRADES: JSON.stringify(chosen) } },
);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => jest.kill(signal));
jest.on("exit", (code) => process.exit(code ?? 1));
