const pending = [];

/** Registers work for `cleanUp`, which jest calls after each test file and a script calls itself. */
export function onCleanUp(work) {
  pending.push(work);
}

export async function cleanUp() {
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
