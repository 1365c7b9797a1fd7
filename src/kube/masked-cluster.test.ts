import { gzipSync } from "node:zlib";
import { MASK } from "../compare/masking.js";
import { ApiError } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { failureOf } from "../model/failure.js";
import { withCluster } from "./options.js";

const ADDRESS = { resource: "secrets", version: "v1", namespace: "shop", name: "db" };
const AS = { manager: "test" };
const DENIED = 'admission webhook "guard.example.test" denied the request: ';
const base64 = (value) => Buffer.from(value).toString("base64");
const quoted = (text) => JSON.stringify(text).slice(1, -1);
const secret = (value, annotations = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "db", annotations },
  data: { key: base64(value) },
});
const remove = (cluster) => cluster.delete(ADDRESS, {});
const denial = (text, status = 400) => new ApiError(status, { message: DENIED + text });

/** Every write gets `answer`, and every read `live`; either is thrown if it is an error. */
async function ask(request, answer, live) {
  const give = async (value) => (value instanceof Error ? Promise.reject(value) : value);
  const write = () => give(answer);
  let reads = 0;
  const get = async () => {
    reads++;
    return (await give(live)) && { view: live };
  };
  const fake = { create: write, replace: write, patch: write, delete: write, get, withSignal: () => fake, close() {} };
  const heard = await withCluster({ connect: () => fake }, request).catch((error) => error);
  return { heard, reads };
}

const PASSWORD = 'Zq"7<k>&\\9Xw';
const PEM = "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0=\nQk9P\n-----END KEY-----";

test.each([
  ["as it is", PASSWORD, PASSWORD],
  ["as base64", PASSWORD, base64(PASSWORD)],
  ["quoted", PASSWORD, quoted(PASSWORD)],
  ["quoted twice", PASSWORD, quoted(quoted(PASSWORD))],
  ["in Go's JSON", PASSWORD, 'Zq\\"7\\u003ck\\u003e\\u0026\\\\9Xw'],
  ["in a URL", "p@ss/w:rd", "p%40ss%2Fw%3Ard"],
  ["in hex", PASSWORD, Buffer.from(PASSWORD).toString("hex")],
  ["as a byte list", PASSWORD, `[${Buffer.from(PASSWORD).join(" ")}]`],
  ["as Go's bytes", "pw1", "0x70, 0x77, 0x31"],
  ["as binary", Buffer.of(1, 255, 2), "\\x01\\xff\\x02"],
  ["in another script", "пароль🔑", "пароль🔑"],
  ["indented", PEM, PEM.replaceAll("\n", "\n    ")],
  ["with escaped line ends", PEM, quoted(PEM)],
  ["by one line", PEM, "MIIEvQIBADANBgkq"],
  ["by one short line", PEM, "Qk9P"],
  ["cut short", PEM, base64(PEM).slice(0, 20)],
  ["by one member", '{"auths":{"r":{"password":"Xk29fjQ0z"}}}', "Xk29fjQ0z"],
  ["though it has one letter", "e", "e"],
  ["though it has one letter, as base64", "e", "ZQ=="],
])("a live value is hidden %s", async (_, value, printed) => {
  const { heard } = await ask(remove, denial(`we see <${printed}> here`), secret(value));
  expect(heard.message).toBe(`${DENIED}we see <${MASK}> here`);
  expect(heard.body.message).toBe(heard.message);
});

test.each([
  ["create", (cluster) => cluster.create(ADDRESS, secret("sent-1"), AS)],
  ["stringData", (cluster) => cluster.create(ADDRESS, { metadata: { name: "db" }, stringData: { a: "sent-1" } }, AS)],
  ["replace", (cluster) => cluster.replace(ADDRESS, secret("sent-1"), AS)],
  ["merge patch", (cluster) => cluster.patch(ADDRESS, { data: { a: base64("sent-1"), b: null } }, AS)],
  ["JSON patch", (cluster) => cluster.patch(ADDRESS, [{ op: "add", path: "/data/a", value: base64("sent-1") }], AS)],
  ["withSignal", (cluster) => cluster.withSignal(undefined, true).replace(ADDRESS, secret("sent-1"), AS)],
])("%s hides what was sent and what is live", async (_, request) => {
  const { heard } = await ask(request, denial(`sent-1 or ${base64("sent-1")} for live-2`), secret("live-2"));
  expect(heard.message).toBe(`${DENIED}${MASK} or ${MASK} for ${MASK}`);
  expect(heard.stack).not.toMatch(/sent-1|live-2/);
});

test("a whole object loses the earlier values in its annotations, however long it is", async () => {
  const applied = JSON.stringify({ kind: "Secret", stringData: { key: "earlier-one" } });
  const zipped = gzipSync(applied).toString("base64");
  const live = secret("Kq8".repeat(100_000), { applied, zipped, note: "harmless" });
  const { heard } = await ask(remove, denial(JSON.stringify(live)), live);
  for (const part of ["earlier", zipped.slice(20, 30), base64("Kq8")]) expect(heard.message).not.toContain(part);
  expect(heard.message).toContain("harmless");
});

test.each([
  ["is forbidden", new ApiError(403, {})],
  ["is cut off", new Error("aborted")],
  ["finds it gone", undefined],
])("where the read %s, only names and field paths stay", async (_, live) => {
  expect((await ask(remove, denial("it is hunter2"), live)).heard.message).toBe(DENIED + MASK);
  const causes = [{ field: "data[key]", message: "hunter2 is weak" }];
  const head = `secrets "db" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: data[key]: `;
  const { heard } = await ask(remove, new ApiError(422, { message: `${head}hunter2`, details: { causes } }), live);
  expect([heard.status, heard.message]).toEqual([422, head + MASK]);
  expect(heard.body.details.causes).toEqual([{ field: "data[key]", message: MASK }]);
});

test.each(['"un\\"known"', 'map[string][]uint8{"a":"unknown"}'])("the invalid value %s is dropped", async (value) => {
  const causes = [{ field: "data", message: `Invalid value: ${value}: must differ` }];
  const refusal = new ApiError(422, { message: `data: ${causes[0].message}`, details: { causes } });
  const { heard } = await ask(remove, refusal, secret("other"));
  expect([heard.message, heard.body.details.causes[0].message]).toEqual(["data: must differ", "must differ"]);
});

test.each(["webhook", "the", "guard.example.test"])("the value %s leaves the webhook recognisable", async (value) => {
  const outage = new ApiError(500, { message: 'failed calling webhook "guard.example.test": no answer' });
  for (const error of [denial("no"), outage]) {
    const { heard } = await ask(remove, error, secret(value));
    expect(failureOf(heard).cause.webhook).toEqual({ name: "guard.example.test", denied: error !== outage });
  }
});

test("a success, a 404, a 409 and another kind cost no read", async () => {
  const conflict = new ApiError(409, { message: 'secrets "webhook-cert" already exists' });
  for (const answer of [undefined, new ApiError(404, {}), conflict])
    expect(await ask(remove, answer)).toEqual({ heard: answer, reads: 0 });
  const other = (cluster) => cluster.delete({ ...ADDRESS, resource: "configmaps" }, {});
  expect(await ask(other, denial("no"))).toEqual({ heard: denial("no"), reads: 0 });
});

test("a webhook that denies with 409 is masked all the same", async () => {
  expect((await ask(remove, denial("hunter2", 409), secret("hunter2"))).heard.message).toBe(DENIED + MASK);
});

test("warnings are masked, also of a value that the write replaced", async () => {
  const answer = (warning) => ({ object: secret("new-1"), warnings: [warning] });
  const created = await ask((cluster) => cluster.create(ADDRESS, secret("new-1"), AS), answer("new-1 is weak"));
  const replaced = await ask((cluster) => cluster.replace(ADDRESS, secret("new-1"), AS), answer("it was old-2"));
  expect([created.heard.warnings, replaced.heard.warnings]).toEqual([[`${MASK} is weak`], [MASK]]);
});

test("a lost connection does not repeat the last answer", async () => {
  const cause = new ApiError(500, { message: "hunter2" });
  const { heard } = await ask(remove, new KubestowError("cluster-unreachable", "lost: hunter2", { cause }));
  expect([heard.code, heard.message, heard.cause.message]).toEqual(["cluster-unreachable", `lost: ${MASK}`, MASK]);
});
