import { setImmediate as tick } from "node:timers/promises";
import { jest } from "@jest/globals";

// The clock stands still, and a pause only notes how long it was asked to be.
const sleep = jest.fn(async () => {});
jest.unstable_mockModule("node:timers/promises", () => ({ setTimeout: sleep }));
jest.spyOn(performance, "now").mockReturnValue(1000);
afterAll(() => jest.restoreAllMocks());
const { Throttle } = await import("./throttle.js");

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

test("lets only the halved number of requests in after a 429", async () => {
  const throttle = new Throttle(8);
  throttle.backOff();
  const request = jest.fn(() => new Promise(() => {}));
  for (let sent = 0; sent < 8; sent++) void throttle.run(request);
  await tick();
  expect(request).toHaveBeenCalledTimes(4);
});

test("spaces requests out, by pauses that an abort ends", async () => {
  const throttle = new Throttle(8, 4);
  const { signal } = new AbortController();
  await Promise.all([1, 2, 3].map(() => throttle.run(async () => {}, signal)));
  expect(sleep.mock.calls).toEqual([250, 500].map((ms) => [ms, undefined, { signal }]));
});
