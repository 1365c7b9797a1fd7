import { once } from "node:events";
import { createServer } from "node:http";
import { jest } from "@jest/globals";
import { useFiles } from "../resourceset/sets.fixture.js";
import { connect } from "./connect.js";
import { Throttle } from "./throttle.js";

const files = useFiles();

test("requests go through a throttle with the given caps, which a 429 halves and successes restore", async () => {
  let requests = 0;
  const server = createServer((_, response) => response.writeHead(++requests === 1 ? 429 : 200).end("{}"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const config = JSON.stringify({
    "current-context": "a",
    contexts: [{ name: "a", context: { cluster: "a" } }],
    clusters: [{ name: "a", cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
  });
  const run = jest.spyOn(Throttle.prototype, "run");
  const cluster = await connect({ kubeconfig: files({ config }), concurrency: 8, qps: 5000 }, {});
  try {
    await cluster.version();
    const [throttle] = run.mock.contexts;
    expect([throttle.qps, throttle.window]).toEqual([5000, 4]);
    for (let answers = 0; answers < 30; answers++) await cluster.version();
    expect(throttle.window).toBe(8);
  } finally {
    cluster.close();
    server.close();
  }
});
