// @ts-check
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";

/**
 * @import { Code, ObjectResult, Warning } from "../../src/index.js"
 * @typedef {{ code: Code, message: string }} Failure
 * @typedef {{ result: string, archive: string, warnings: Warning[], objects?: ObjectResult[], error?: Failure }} Report
 * @typedef {{ code: number | null, signal: string | null, stdout: string, stderr: string, report: Report }} Run
 */

/** @type {(run: Run, id: string) => ObjectResult | undefined} */
export const resultOf = ({ report }, id) => report.objects?.find((one) => one.id === id);
/** @param {{ id: string, outcome: string }[]} results */
export const outcomes = (results) => Object.fromEntries(results.map(({ id, outcome }) => [id, outcome]));
/** @param {ObjectResult} result */
export const changedPaths = ({ changes = [] }) => changes.map(({ path }) => path).sort();

/** @param {Run} run */
export const codesOf = ({ report }) => report.warnings.map(({ code }) => code);
/** Each warning as `code id`, sorted. @param {Run} run */
export const warningsOf = ({ report }) => report.warnings.map(({ code, id }) => (id ? `${code} ${id}` : code)).sort();
/** @type {(run: Run, code: Code) => Warning[]} */
export const warned = ({ report }, code) => report.warnings.filter((one) => one.code === code);

/** @type {(secret: { data: Record<string, string> }, key: string) => string} */
export const decoded = ({ data }, key) => Buffer.from(data[key] ?? "", "base64").toString();

/** Shows the run's output if the exit code is another. @type {(run: Run, code: number) => Run} */
export function expectExit(run, expected) {
  const { code, stdout, stderr } = run;
  if (code !== expected) throw new Error(`expected exit ${expected}, got ${code}\n${stderr}${stdout.slice(0, 6000)}`);
  return run;
}

/** Exit 0, and no object failed or blocked. @param {Run} run */
export function expectComplete(run) {
  const unfinished = run.report?.objects?.filter(({ outcome }) => outcome === "failed" || outcome === "blocked");
  if (unfinished?.length) throw new Error(`unfinished: ${JSON.stringify(unfinished, null, 1)}`);
  return expectExit(run, 0);
}

/**
 * What is expected of any run that fails: its codes, one message that names the `facts`, no stack trace, and nothing
 * in its `store`.
 * @type {(run: Run & { store?: string }, exit: number, code: Code, ...facts: string[]) => void}
 */
export function expectFailure(run, exit, code, ...facts) {
  const { result, warnings, error } = expectExit(run, exit).report;
  assert.deepEqual([result, error?.code, Array.isArray(warnings)], ["failed", code, true]);
  for (const fact of facts) assert.ok(error?.message.includes(fact), `"${error?.message}" lacks "${fact}"`);
  assert.equal(run.stderr.match(/^error\b/gim)?.length, 1);
  assert.doesNotMatch(run.stderr, /^\s+at /m);
  if (run.store) assert.equal(readdirSync(run.store).join(), "");
}
