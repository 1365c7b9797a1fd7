// @ts-check

/** A reporter for `.ci/run`: a test that did not run fails the run. */
export default class NoSkips {
  /** @type {string[]} */
  #skipped = [];

  /** @type {(test: unknown, result: import("@jest/test-result").TestResult) => void} */
  onTestResult(_test, { testResults }) {
    for (const { status, fullName } of testResults)
      if (status !== "passed" && status !== "failed") this.#skipped.push(fullName);
  }

  onRunComplete() {
    for (const name of this.#skipped) process.stderr.write(`error: this test did not run: ${name}\n`);
  }

  getLastError() {
    return this.#skipped.length > 0 ? new Error("tests were skipped") : undefined;
  }
}
