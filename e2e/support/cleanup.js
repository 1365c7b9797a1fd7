const pending = [];
let previous = Promise.resolve();

/** Registers work for `cleanUp`, which jest calls after each test file and a script calls itself. */
export function onCleanUp(work) {
  pending.push(work);
}

/** Overlapping calls, as from a signal handler and a `finally`, run one after the other. */
export function cleanUp() {
  previous = previous.then(runPending, runPending);
  return previous;
}

async function runPending() {
  const failures = [];
  for (const work of pending.splice(0).reverse()) {
    try {
      await work();
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw new AggregateError(failures, `cleaning up failed: ${failures[0].message}`);
}
