import pMap from "p-map";
import {
  apiProxy,
  configMap,
  crd,
  make,
  secret,
  sharedClusters,
  unique,
  unpackedBackup,
  warningsOf,
} from "../support/index.js";

const { source } = sharedClusters();

test("a writer that changes two kinds in step is caught between two steps", async () => {
  const [ns, group] = [await source.namespace("step"), `${unique("step")}.test`];
  const pair = (step) => [
    configMap(ns, "counter", { data: { step: `${step}` } }),
    make(`${group}/v1`, "Counter", ns, "counter", { spec: { step, login: `login-${step}` } }),
  ];
  await source.apply([crd(group, "Counter"), ...pair(0), secret(ns, "login-0")]);
  let step = 0;
  const advance = async () => {
    const [first, second] = pair(++step);
    await source.patch(`/api/v1/namespaces/${ns}/configmaps/counter`, first);
    await source.patch(`/apis/${group}/v1/namespaces/${ns}/counters/counter`, second);
    await source.create(`/api/v1/namespaces/${ns}/secrets`, secret(ns, `login-${step}`));
    await source.delete(`/api/v1/namespaces/${ns}/secrets/login-${step - 1}`);
    await source.patch(`/api/v1/namespaces/${ns}`, { metadata: { labels: { step: `${step}` } } });
  };
  await advance();
  // One whole step before each read, so that no two reads find the same state.
  let turn = Promise.resolve();
  const proxy = await apiProxy(source, ({ path }, forward) => {
    if (!path.includes(`/namespaces/${ns}`)) return undefined;
    turn = turn.then(advance).then(forward);
    return turn;
  });
  const run = await unpackedBackup(proxy, {
    include: [{ resources: ["configmaps", `counters.${group}`], namespaces: [ns], names: ["count*"] }],
    references: [{ from: { resources: [`counters.${group}`] }, path: "spec.login", to: "secrets" }],
  });

  expect(run.report).toMatchObject({ result: "complete", pointInTime: true, warnings: [] });
  const archived = (id) => JSON.parse(run.texts[id]);
  const then = archived(`counters.${group}/${ns}/counter`).spec.step;
  expect(step).toBeGreaterThan(then + 3);
  expect(archived(`configmaps/${ns}/counter`).data.step).toBe(`${then}`);
  expect(archived(`namespaces/${ns}`).metadata.labels.step).toBe(`${then}`);
  expect(run.ids.filter((id) => id.startsWith("secrets/"))).toEqual([`secrets/${ns}/login-${then}`]);
});

describe("a kind of several pages", () => {
  const names = Array.from({ length: 300 }, (_, index) => `n${1000 + index}`);
  let ns;
  beforeAll(async () => {
    ns = await source.namespace("pages");
    await pMap(names, (name) => source.create(`/api/v1/namespaces/${ns}/secrets`, secret(ns, name)), {
      concurrency: 8,
    });
  });

  // The token that a server offers with a 410 is the old one at revision -1.
  const atNewest = (token) =>
    Buffer.from(JSON.stringify({ ...JSON.parse(Buffer.from(token, "base64url")), rv: -1 })).toString("base64url");

  test.each([
    ["the second page, with a token to go on", "continue", (query) => ({ continue: atNewest(query.continue) })],
    ["the second page, with no token", "continue", () => ({})],
    ["the first page", "resourceVersion", () => ({})],
  ])("is finished after a 410 on %s", async (_, parameter, metadata) => {
    const proxy = await apiProxy(source, ({ path, query }) => {
      if (!path.endsWith("/secrets") || !query[parameter]) return undefined;
      proxy.hook = undefined;
      return { status: 410, body: { kind: "Status", reason: "Expired", code: 410, metadata: metadata(query) } };
    });
    const run = await unpackedBackup(proxy, { include: [{ resources: ["secrets"], namespaces: [ns] }] });
    expect(run.ids).toEqual([`namespaces/${ns}`, ...names.map((name) => `secrets/${ns}/${name}`)]);
    expect([run.code, run.report.pointInTime, run.summary.pointInTime]).toEqual([0, false, false]);
    expect(warningsOf(run)).toEqual(["not-point-in-time"]);
  });
});
