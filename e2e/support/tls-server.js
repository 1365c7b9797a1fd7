import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { onCleanUp } from "./cleanup.js";

/** Serves HTTPS on loopback until `stop` or `cleanUp`, with the certificate of a test cluster, which names 127.0.0.1. */
export async function serveTls({ caFile }, handler) {
  const [cert, key] = [caFile, caFile.replace(/\.crt$/, ".key")].map((file) => readFileSync(file));
  const server = createServer({ cert, key }, handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  onCleanUp(stop);
  return { url: `https://127.0.0.1:${server.address().port}`, caBundle: cert.toString("base64"), stop };
}
