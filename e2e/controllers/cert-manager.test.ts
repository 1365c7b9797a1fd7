// cert-manager and External Secrets run in both clusters. The tests follow one another, each in namespaces of its own.
import { join } from "node:path";
import {
  apiProxy,
  dropLocks,
  eventually,
  expectComplete,
  freshPair,
  interrupt,
  namespaceNamed,
  ROOT,
  unique,
  workspace,
  write,
} from "../support/index.js";
import { certManager, OUTSIDE, startOutsideAuthority } from "./cert-manager/install.js";
import {
  awaitReady,
  awaitReconciled,
  CERTIFICATES,
  certificate,
  conditionOf,
  LONG,
  OLD_ADDRESS,
  observe,
  openShop,
  PASSWORDS,
  password,
  secretsOf,
} from "./cert-manager/shop.js";
import { externalSecrets } from "./external-secrets/install.js";
import { startKubelet } from "./support/kubelet.js";

const BOTH = { extends: ["cert-manager", "external-secrets"] };
let source;
let target;
let work;
const seen = new Map();

beforeAll(async () => {
  ({ source, target } = await freshPair());
  work = await workspace();
  const install = async (cluster) => {
    const products = [await certManager(cluster), await externalSecrets(cluster)];
    await startKubelet(cluster, Object.assign({}, ...products.map(({ images }) => images)));
    await cluster.apply(products.flatMap(({ objects }) => objects));
    await startOutsideAuthority(cluster, cluster === source ? ["quick"] : ["quick", "slow"]);
    seen.set(cluster, await observe(cluster));
    await awaitReconciled(cluster);
  };
  await Promise.all([source, target].map(install));
});

async function newShop(cluster = source) {
  const shop = await openShop(cluster);
  return { shop, secrets: await secretsOf(cluster, shop) };
}

/** What the cluster's controllers have made anew in a namespace, once they have seen all of it. */
async function remade(cluster, shop, known, since = 0) {
  await awaitReconciled(cluster);
  expect(Object.keys(await secretsOf(cluster, shop))).toEqual(expect.arrayContaining([...CERTIFICATES, ...PASSWORDS]));
  return seen.get(cluster).remade(shop, known, since);
}

/** As `cmctl renew` does it. */
async function renew(cluster, shop, name) {
  const object = certificate(shop, name);
  const { status } = await cluster.read(object);
  const conditions = [...status.conditions, { type: "Issuing", status: "True", reason: "ManuallyTriggered" }];
  await cluster.patch(`${await cluster.pathOf(object)}/status`, { status: { conditions } });
  await eventually(async () => (await cluster.read(object)).status.revision > status.revision, LONG);
  await awaitReady(cluster, [object]);
}

const podsOf = async (cluster, name) =>
  (await cluster.get(`/api/v1/namespaces/${name}/pods?labelSelector=app=${name}`)).items.length;

describe("backup and restore", () => {
  let shop;
  let secrets;
  let archive;
  beforeAll(async () => {
    ({ shop, secrets } = await newShop());
    archive = await work.archive(source, BOTH, "--namespace", shop);
  });
  const into = (namespace) => ["--map-namespace", `${shop}=${namespace}`, "--yes"];

  test("nothing is made anew, though the run is killed before a status is written; a rerun changes nothing", async () => {
    const proxy = await apiProxy(target);
    const beforeStatus = write(/PATCH .*certificaterequests\/wide-1\/status/);
    await interrupt(work.restore(proxy, archive, "--yes"), proxy, beforeStatus, { before: true });
    expect([await podsOf(target, "cert-manager"), await podsOf(target, "external-secrets")]).toEqual([0, 0]);
    await dropLocks("kube-system", target);
    expectComplete(await work.restore(target, archive, "--yes"));
    expect(await remade(target, shop, [secrets])).toEqual([]);
    expect(await secretsOf(target, shop)).toEqual(secrets);
    const again = expectComplete(await work.restore(target, archive));
    expect(again.report.counts).toMatchObject({ created: 0, updated: 0 });
  });

  test("control: the same objects, written plainly: without status, and two before their Secrets", async () => {
    const plain = unique("plain");
    const kinds = "issuers,passwords,certificates,externalsecrets";
    const bodies = async (what) =>
      JSON.parse(await source.kubectl("get", what, "-n", shop, "-o", "json")).items.map(
        ({ metadata: { name, labels, annotations }, status, ...rest }) => ({
          ...rest,
          metadata: { name, labels, annotations, namespace: plain },
        }),
      );
    const late = (await bodies("secrets")).filter(({ metadata }) => ["ca", "web"].includes(metadata.name));
    const early = (await bodies("secrets")).filter(({ metadata }) => !["ca", "web"].includes(metadata.name));
    expect(late).toHaveLength(2);
    await target.apply([namespaceNamed(plain), ...early]);
    await target.apply(await bodies(kinds));
    await awaitReady(target, [certificate(plain, "web")]);
    expect(await remade(target, plain, [secrets])).toEqual([...CERTIFICATES, ...PASSWORDS]);
  });

  test("control: without its request, the certificate to which the authority added a name is issued again", async () => {
    const other = unique("old");
    const old = await work.archive(source, { extends: ["cert-manager@1", "external-secrets@1"] }, "--namespace", shop);
    expectComplete(await work.restore(target, old, ...into(other), "--no-copy"));
    expect(await remade(target, other, [secrets])).toEqual(["wide"]);
  });

  test("a new address and a new namespace in a Secret keep its password; control: the same edits by hand", async () => {
    const moved = unique("moved");
    const rules = ["--rules", join(ROOT, "resourcesets/new-address.rules.yaml")];
    const addresses = ["--var", `OLD_ADDRESS=${OLD_ADDRESS}`, "--var", "NEW_ADDRESS=198.51.100.7"];
    expectComplete(await work.restore(target, archive, ...into(moved), "--no-copy", ...rules, ...addresses));
    expect(await remade(target, moved, [secrets])).toEqual([]);
    const { once } = await secretsOf(target, moved);
    expect([atob(once.host), atob(once.address)]).toEqual([`db.${moved}.svc`, "198.51.100.7"]);

    await target.patch(`/api/v1/namespaces/${moved}/secrets/once`, { data: { address: btoa(OLD_ADDRESS) } });
    const annotations = { "example.test/address": OLD_ADDRESS };
    await target.patch(await target.pathOf(password(moved, "long")), { metadata: { annotations } });
    expect(await remade(target, moved, [secrets])).toEqual(["long", "once"]);
  });

  test("a copy, for which no controller is stopped, keeps the passwords too", async () => {
    const copy = unique("copy");
    const since = await seen.get(source).now();
    expectComplete(await work.restore(source, archive, ...into(copy)));
    expect(await remade(source, copy, [secrets])).toEqual(["wide"]);
    expect(await seen.get(source).remade(shop, [secrets], since)).toEqual([]);
  });

  test("a living cluster gets back a lost password and an earlier authority, and keeps them", async () => {
    await renew(source, shop, "ca");
    await source.delete(`/api/v1/namespaces/${shop}/secrets/once`);
    await awaitReconciled(source);
    const later = await secretsOf(source, shop);
    for (const name of ["ca", "once"]) expect(later[name]).not.toEqual(secrets[name]);
    const since = await seen.get(source).now();
    expectComplete(await work.restore(source, archive, "--yes"));
    expect(await remade(source, shop, [secrets], since)).toEqual([]);
    expect(await secretsOf(source, shop)).toEqual(secrets);
  });

  test("control: an earlier authority's Secret alone, without its request and revision, is replaced at once", async () => {
    await renew(source, shop, "ca");
    const since = await seen.get(source).now();
    await work.restore(source, archive, "--id", `secrets/${shop}/ca`, "--yes");
    expect(await remade(source, shop, [secrets], since)).toEqual(["ca"]);
  });
});

test("a target that has issued its own under the same names gets the archived ones, and keeps them", async () => {
  const { shop, secrets } = await newShop();
  await openShop(target, shop);
  const archive = await work.archive(source, BOTH, "--namespace", shop);
  const own = await secretsOf(target, shop);
  const since = await seen.get(target).now();
  expectComplete(await work.restore(target, archive, "--yes"));
  expect(await remade(target, shop, [secrets, own], since)).toEqual([]);
  expect(await secretsOf(target, shop)).toEqual(secrets);
});

test("a namespace moves as a part, and neither cluster makes anything anew", async () => {
  const { shop, secrets } = await newShop();
  const since = await seen.get(source).now();
  expectComplete(await work.migrate(source, target, "cluster", "--namespace", shop, "--whole", "--yes"));
  expect(await remade(target, shop, [secrets])).toEqual([]);
  expect(await remade(source, shop, [secrets], since)).toEqual([]);
});

test.each([
  ["the products' sets", BOTH],
  ["the cluster set", "cluster"],
])("with %s a migration is killed and run again, the target manages, and all goes back", async (_, set) => {
  const { shop, secrets } = await newShop();
  const inFlight = certificate(shop, "waiting", { group: OUTSIDE, kind: "Signer", name: "slow" });
  await source.apply([inFlight]);
  const request = `/apis/cert-manager.io/v1/namespaces/${shop}/certificaterequests/waiting-1`;
  await eventually(async () => Boolean(conditionOf(await source.find(request), "Approved")), LONG);
  const left = await seen.get(source).now();
  const flags = ["--namespace", shop, "--yes"];

  const proxy = await apiProxy(target);
  await interrupt(work.migrate(source, proxy, set, ...flags), proxy, write(/POST .*externalsecrets$/));
  await dropLocks("kube-system", source, target);
  expectComplete(await work.migrate(source, target, set, ...flags));
  expect(await remade(target, shop, [secrets])).toEqual([]);
  expect([await podsOf(source, "cert-manager"), await podsOf(source, "external-secrets")]).toEqual([0, 0]);

  await target.patch(await target.pathOf(certificate(shop, "web")), { spec: { dnsNames: ["new.example.test"] } });
  await target.apply([password(shop, "new")]);
  await awaitReady(target, [inFlight, certificate(shop, "web"), password(shop, "new")]);
  await renew(target, shop, "wide");
  expect(await remade(target, shop, [secrets])).toEqual(["web", "wide"]);
  expect(await seen.get(source).remade(shop, [secrets], left)).toEqual([]);

  const later = await secretsOf(target, shop);
  expectComplete(await work.migrate(target, source, set, ...flags));
  expect(await remade(source, shop, [secrets, later], left)).toEqual([]);
  expect(await secretsOf(source, shop)).toMatchObject(later);
  expectComplete(await work.release(target, "--force"));
});
