import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { startControlPlane } from "../dist/sandbox/index.js";
import { connect, crd, eventually, freshCluster, onCleanUp, programs, ROOT, scratch, start } from "./support/index.js";

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";

/** A loopback port that counts connections and hangs up. */
async function listener() {
  const seen = { connections: 0, port: 0 };
  const server = createServer((socket) => {
    seen.connections++;
    socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onCleanUp(() => server.close());
  seen.port = server.address().port;
  return seen;
}

/** The real programs, behind scripts that record each one's process id, folder and environment. */
async function recordedPrograms(beforeExec = {}) {
  const folder = scratch();
  const wrapped = { ...(await programs()) };
  for (const key of ["etcd", "apiServer", "controllerManager"]) {
    const record = `echo $$ >>${folder}/pids; pwd >${folder}/cwd; env >>${folder}/env`;
    const script = `#!/bin/sh\n${record}\n${beforeExec[key] ?? ""}\nexec '${wrapped[key]}' "$@"\n`;
    wrapped[key] = join(folder, key);
    writeFileSync(wrapped[key], script, { mode: 0o755 });
  }
  const lines = (name) => readFileSync(join(folder, name), "utf8").trim().split("\n");
  const leftovers = () => [...lines("pids").filter(isRunning), ...lines("cwd").filter(existsSync)];
  return { programs: wrapped, lines, leftovers };
}

function isRunning(pid) {
  const table = execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" });
  return new RegExp(`^\\s*${pid}\\s+[^Z\\s]`, "m").test(table);
}

test("survives a taken port and a restart, keeps etcd private, and leaves nothing", async () => {
  const taken = await listener();
  const marker = join(scratch(), "tried");
  const apiServer = `[ -e ${marker} ] || { : >${marker}; set -- "$@" --secure-port=${taken.port}; }`;
  const recorded = await recordedPrograms({ apiServer });
  const plane = await startControlPlane({ programs: recorded.programs, serviceCidr: "10.200.0.0/24" });
  onCleanUp(plane.stop);
  const cluster = connect(plane);

  expect(recorded.lines("pids")).toHaveLength(4);
  expect((await cluster.get("/version")).gitVersion).toBe(plane.version);
  expect((await cluster.get("/api/v1/namespaces/default/services/kubernetes")).spec.clusterIP).toBe("10.200.0.1");
  expect(statSync(plane.folder).mode & 0o777).toBe(0o700);
  for (const name of ["localhost:2379", "localhost:2380"])
    expect(statSync(join(plane.folder, name)).isSocket()).toBe(true);
  expect((await cluster.request("GET", "/version", undefined, { authorization: "" })).status).toBe(401);

  await cluster.create(CONFIG_MAPS, { metadata: { name: "kept" } });
  await plane.restartApiServer(() => expect(cluster.get("/version")).rejects.toThrow());
  expect((await cluster.get(`${CONFIG_MAPS}/kept`)).metadata.name).toBe("kept");

  expect(recorded.leftovers()).toHaveLength(4);
  await plane.stop();
  expect(recorded.leftovers()).toEqual([]);
});

describe("cleans up", () => {
  test("after a failed start, and quotes the program", async () => {
    const recorded = await recordedPrograms();
    await expect(startControlPlane({ programs: recorded.programs, serviceCidr: "nonsense" })).rejects.toMatchObject({
      code: "sandbox-start",
      message: expect.stringMatching(/kube-apiserver.*service-cluster-ip-range/s),
    });
    expect(recorded.leftovers()).toEqual([]);
  });

  test("after an abort during the start", async () => {
    const recorded = await recordedPrograms();
    const abort = new AbortController();
    const starting = startControlPlane({ programs: recorded.programs, signal: abort.signal });
    await eventually(() => recorded.lines("pids").length === 2);
    abort.abort(new Error("stopped"));
    await expect(starting).rejects.toThrow("stopped");
    expect(recorded.leftovers()).toEqual([]);
  });

  test.each(["SIGINT", "SIGTERM", "SIGKILL"])("after its parent gets %s", async (signal) => {
    const recorded = await recordedPrograms();
    const script = `const { startControlPlane } = await import(process.argv[1]);
      await startControlPlane({ programs: JSON.parse(process.argv[2]) });`;
    const args = [
      "--input-type=module",
      "-e",
      script,
      join(ROOT, "dist/sandbox/index.js"),
      JSON.stringify(recorded.programs),
    ];
    const parent = start(process.execPath, args, { env: { HTTPS_PROXY: "http://127.0.0.1:1" } });
    await eventually(() => recorded.leftovers().length >= 3);
    parent.kill(signal);
    expect((await parent.done).signal).toBe(signal);
    await eventually(() => expect(recorded.leftovers()).toEqual([]));
    expect(recorded.lines("env").filter((line) => /^HTTPS_PROXY=/.test(line))).toEqual([]);
  });
});

describe("with webhooks that point at a listener", () => {
  /** Makes the API server want to call a converter, a mutating and a validating webhook. */
  async function provoke(cluster, port) {
    const clientConfig = { url: `https://127.0.0.1:${port}` };
    const widgets = crd("sandbox.example.test", "Widget", {
      conversion: { strategy: "Webhook", webhook: { clientConfig, conversionReviewVersions: ["v1"] } },
    });
    widgets.spec.versions.push({ ...widgets.spec.versions[0], name: "v2", storage: false });
    await cluster.apply([widgets, { apiVersion: "sandbox.example.test/v1", kind: "Widget", metadata: { name: "a" } }]);
    for (const [kind, resource] of [
      ["Mutating", "configmaps"],
      ["Validating", "secrets"],
    ]) {
      const rules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: [resource] }];
      await cluster.apply({
        apiVersion: "admissionregistration.k8s.io/v1",
        kind: `${kind}WebhookConfiguration`,
        metadata: { name: "closed" },
        webhooks: [
          { name: "closed.example.test", clientConfig, rules, sideEffects: "None", admissionReviewVersions: ["v1"] },
        ],
      });
    }
    const create = (path) => cluster.request("POST", path, { metadata: { generateName: "a-" } });
    return async () => ({
      convert: await cluster.request("GET", "/apis/sandbox.example.test/v2/namespaces/default/widgets/a"),
      mutate: await create(CONFIG_MAPS),
      validate: await create("/api/v1/namespaces/default/secrets"),
    });
  }

  test("an ordinary control plane dials it", async () => {
    const seen = await listener();
    const cluster = await freshCluster({ controllers: false });
    const attempt = await provoke(cluster, seen.port);
    await eventually(async () =>
      expect(Object.values(await attempt()).map(({ status }) => status)).toEqual([500, 500, 500]),
    );
    expect(seen.connections).toBeGreaterThanOrEqual(3);
    await cluster.stop();
  });

  test.each(["1.29", "1.34"])(
    "an isolated %s never does, and still takes writes and collects garbage",
    async (version) => {
      const seen = await listener();
      const cluster = await freshCluster({ version, isolated: true });
      const attempt = await provoke(cluster, seen.port);
      await cluster.awaitGarbageCollector();
      const { convert, mutate, validate } = await attempt();
      expect(convert.body.message).toContain("sandbox-is-isolated");
      expect([mutate.status, validate.status]).toEqual([201, 201]);
      await cluster.stop();
      expect(seen.connections).toBe(0);
    },
  );
});
