import { setImmediate as tick } from "node:timers/promises";
import { Throttle } from "./throttle.js";

test("runs requests in order, never more than its cap, whether or not they fail", async () => {
  const throttle = new Throttle(3);
  const started = [];
  let [running, most] = [0, 0];
  const request = async (index) => {
    started.push(index);
    most = Math.max(most, ++running);
    await tick();
    running--;
    if (index % 2) throw new Error("refused");
  };
  const indexes = [...Array(12).keys()];
  await Promise.allSettled(indexes.map((index) => throttle.run(() => request(index))));
  expect({ started, most }).toEqual({ started: indexes, most: 3 });
});

test("halves once for a burst of 429s, and creeps back to its cap", () => {
  const throttle = new Throttle(8);
  throttle.backOff();
  throttle.backOff();
  throttle.recover();
  expect(throttle.window).toBe(4);
  for (let answers = 0; answers < 100; answers++) throttle.recover();
  expect(throttle.window).toBe(8);
});

test("holds a request back for its turn, until it is aborted", async () => {
  const throttle = new Throttle(8, 0.001);
  const controller = new AbortController();
  expect(await throttle.run(async () => "first")).toBe("first");
  const second = throttle.run(async () => "second", controller.signal);
  await tick();
  controller.abort();
  await expect(second).rejects.toMatchObject({ name: "AbortError" });
});
