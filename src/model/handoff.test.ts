import { setImmediate as tick } from "node:timers/promises";
import { pulled } from "./handoff.js";

test("the producer never runs ahead of the consumer", async () => {
  const log = [];
  const items = pulled(async (push) => {
    for (const item of [1, 2]) await push(item).then(() => log.push(`pushed ${item}`));
  });
  for await (const item of items) await tick().then(() => log.push(`used ${item}`));
  expect(log).toEqual(["used 1", "pushed 1", "used 2", "pushed 2"]);
});

test("pushes from several tasks all arrive, and then the producer's failure", async () => {
  const seen = [];
  const items = pulled(async (push) => {
    await Promise.all([1, 2, 3].map(push));
    throw new Error("broken");
  });
  const consume = async () => {
    for await (const item of items) seen.push(item);
  };
  await expect(consume()).rejects.toThrow("broken");
  expect(seen).toEqual([1, 2, 3]);
});

test("waiting and later pushes fail once the consumer has gone", async () => {
  let outcomes;
  const items = pulled(async (push) => {
    outcomes = [...(await Promise.allSettled([push(1), push(2)])), ...(await Promise.allSettled([push(3)]))];
  });
  for await (const _ of items) break;
  await tick();
  expect(outcomes.map(({ status }) => status)).toEqual(["rejected", "rejected", "rejected"]);
});
