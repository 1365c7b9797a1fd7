// A TCP relay on loopback that delays each direction. It runs in a thread of its own, so that no client slows it down.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { onCleanUp, writeKubeconfig } from "../support/index.js";

/** The same cluster, with `ms` added to every round trip. */
export async function delayed({ server, caFile, token }, ms) {
  const worker = new Worker(new URL(import.meta.url), { workerData: { port: Number(new URL(server).port), ms } });
  onCleanUp(() => worker.terminate());
  const [port] = await once(worker, "message");
  const slow = { server: `https://127.0.0.1:${port}`, caFile, token };
  return { ...slow, kubeconfig: writeKubeconfig({ slow }) };
}

function relay(from, to, ms) {
  from.setNoDelay().on("error", () => to.destroy());
  from.on("data", (chunk) => setTimeout(() => to.write(chunk), ms));
  from.on("end", () => setTimeout(() => to.end(), ms));
}

if (!isMainThread) {
  const server = createServer((client) => {
    const upstream = connect(workerData.port, "127.0.0.1");
    relay(client, upstream, workerData.ms / 2);
    relay(upstream, client, workerData.ms / 2);
  });
  server.listen(0, "127.0.0.1", () => parentPort.postMessage(server.address().port));
}
