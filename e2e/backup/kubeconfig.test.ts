import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { connect } from "node:net";
import { delimiter, join } from "node:path";
import { expectFailure, onCleanUp, scratch, sharedClusters, UNREACHABLE, unpackedBackup } from "../support/index.js";

const { source } = sharedClusters();
const SET = { include: [{ resources: ["namespaces"], names: ["default"] }] };
const [cert, key] = [source.caFile, source.caFile.replace(/crt$/, "key")].map((path) => readFileSync(path, "utf8"));

const config = (user, cluster) =>
  JSON.stringify({
    "current-context": "a",
    clusters: [{ name: "a", cluster: { server: source.server, "certificate-authority-data": btoa(cert), ...cluster } }],
    users: [{ name: "a", user }],
    contexts: [{ name: "a", context: { cluster: "a", user: "a" } }],
  });
const saved = (files) => join(scratch(files), "config");
const printing = (status) => ({
  exec: {
    command: process.execPath,
    args: ["-p", "process.env.OUT"],
    env: [{ name: "OUT", value: JSON.stringify({ status }) }],
  },
});

async function expectBackup(env, args) {
  const { report, ids } = await unpackedBackup(undefined, SET, args, env);
  expect([report.error, ids]).toEqual([undefined, ["namespaces/default"]]);
}

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanUp(() => void server.close());
  return `127.0.0.1:${server.address().port}`;
}

test("a KUBECONFIG list that repeats its names, with a token file beside the first", async () => {
  const first = saved({ config: config({ tokenFile: "token" }), token: `${source.token}\r\n` });
  const second = saved({ config: config({ token: "wrong" }, { server: `https://${UNREACHABLE}` }) });
  await expectBackup({ KUBECONFIG: ["absent", first, second].join(delimiter) });
});

test("~/.kube/config, with an exec plugin", async () => {
  await expectBackup({
    KUBECONFIG: undefined,
    HOME: scratch({ ".kube/config": config(printing({ token: source.token })) }),
  });
});

test("--kubeconfig, with a proxy-url", async () => {
  const tunnels = [];
  const proxy = createHttpServer().on("connect", ({ url }, socket) => {
    tunnels.push(url);
    const upstream = connect(new URL(source.server).port, "127.0.0.1");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket
      .on("error", () => upstream.destroy())
      .pipe(upstream)
      .on("error", () => socket.destroy())
      .pipe(socket);
  });
  const file = saved({ config: config({ token: source.token }, { "proxy-url": `http://${await listening(proxy)}` }) });
  await expectBackup({}, ["--kubeconfig", file]);
  expect(new Set(tunnels)).toEqual(new Set([new URL(source.server).host]));
});

test.each([
  ["files", { "client-certificate": "cert", "client-key": "key" }],
  ["an exec plugin", printing({ clientCertificateData: cert, clientKeyData: key })],
])("a client certificate from %s", async (_, user) => {
  // The sandbox trusts no client authority, so a front checks the certificate and asks in its stead.
  const front = createHttpsServer(
    { cert, key, requestCert: true, rejectUnauthorized: false },
    async (request, response) => {
      const isKnown = request.socket.getPeerCertificate().fingerprint256 === new X509Certificate(cert).fingerprint256;
      const answer = isKnown
        ? await source.request("GET", request.url, undefined, { accept: request.headers.accept })
        : { status: 401 };
      response.writeHead(answer.status).end(answer.text);
    },
  );
  await expectBackup({
    KUBECONFIG: saved({ config: config(user, { server: `https://${await listening(front)}` }), cert, key }),
  });
});

test("over plain HTTP, as to `kubectl proxy`, a client certificate is not read", async () => {
  const front = createHttpServer(async ({ url, headers: { accept } }, response) => {
    const { status, text } = await source.request("GET", url, undefined, { accept });
    response.writeHead(status).end(text);
  });
  const user = { "client-certificate-data": btoa("none"), "client-key-data": btoa("none") };
  await expectBackup({ KUBECONFIG: saved({ config: config(user, { server: `http://${await listening(front)}` }) }) });
});

test("with no kubeconfig at all it says so, and guesses at no server", async () => {
  expectFailure(
    await unpackedBackup(undefined, SET, [], { KUBECONFIG: undefined, HOME: scratch() }),
    2,
    "invalid-kubeconfig",
    ".kube/config",
  );
});
