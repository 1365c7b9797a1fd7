import { setImmediate as tick } from "node:timers/promises";
import { runInOrder } from "./scheduler.js";

/** Runs tasks named by letters, and returns the trace: `a` for a start, `A` for an end. */
async function trace(tasks, concurrency, { after = {}, bytes = 0, during = (_task, _idle) => {} } = {}) {
  let events = "";
  const run = async (task, idle) => {
    events += task;
    await tick();
    await during(task, idle);
    events += task.toUpperCase();
  };
  const work = { after: (task) => after[task] ?? "", bytes: () => bytes, run };
  await runInOrder([...tasks], concurrency, work).catch(({ message }) => {
    events += message;
  });
  return events;
}

test("runs independent tasks side by side, up to the limit", async () => {
  expect(await trace("abc", 2)).toBe("abAcBC");
  expect(await trace("", 2)).toBe("");
});

test("starts a task after its dependencies, and ignores those outside the batch", async () => {
  expect(await trace("abc", 9, { after: { a: "bcc", b: "z" } })).toBe("bcBCaA");
});

test("runs very large tasks one at a time", async () => {
  expect(await trace("ab", 9, { bytes: 1e9 })).toBe("aAbB");
});

test("an idle task gives up its slot, but its dependents still wait", async () => {
  const during = async (task, idle) => {
    if (task !== "a") return;
    idle();
    for (let turn = 0; turn < 3; turn++) await tick();
  };
  expect(await trace("abc", 1, { after: { b: "a" }, during })).toBe("acCAbB");
});

test("after an error it starts no more, and waits for those that run", async () => {
  const during = (task) => (task === "a" ? Promise.reject(new Error("!")) : tick());
  expect(await trace("abc", 2, { during })).toBe("abB!");
});
