import { readdirSync } from "node:fs";
import { loadSet } from "./load.js";
import { entriesOf, select } from "./selection.fixture.js";
import { firstMatch, matcherOf, matches } from "./selector.js";
import { customType } from "./sets.fixture.js";
import { describeUpstream, readObjects, realTypes, upstream } from "./upstream.fixture.js";

const PSACT = "secrets/fleet-default/edge-1-admission-configuration-psact";
const RELEASE = "helmreleases.helm.toolkit.fluxcd.io/sylva-system/sylva-units";
const make = (apiVersion, kind, namespace, name, metadata = {}, rest = {}) => ({
  apiVersion,
  kind,
  metadata: { namespace, name, ...metadata },
  ...rest,
});
const secret = (...args) => make("v1", "Secret", ...args);

describeUpstream("the catalogue on the scenes", () => {
  const types = realTypes();
  const [rancher, capi, sylva] = ["rancher", "capi", "sylva"].map((name) => readObjects(`scenes/${name}.yaml`));
  const ids = (objects, index = types) =>
    entriesOf(objects, index)
      .map(({ id }) => id)
      .sort();
  const decoys = ids(rancher.filter(({ metadata }) => metadata.annotations?.["scene.example.test/expect"]));
  const matching = (selectors, objects) =>
    entriesOf(objects, types).flatMap(({ id, type, object }) => (firstMatch(selectors, type, object) ? [id] : []));

  test("rancher-full leaves exactly the decoys", async () => {
    expect(decoys).toHaveLength(7);
    expect(await select("rancher-full", rancher, types)).toMatchObject({ left: decoys, problems: [] });
  });

  test("rancher-basic also leaves every Secret", async () => {
    const { left } = await select("rancher-basic", rancher, types);
    expect(new Set(left)).toEqual(new Set([...decoys, ...ids(rancher.filter(({ kind }) => kind === "Secret"))]));
  });

  test("rancher-full finds a Secret of any name in any namespace", async () => {
    const moved = JSON.stringify(rancher)
      .replaceAll("fleet-default", "team")
      .replaceAll("-admission-configuration-psact", "-x");
    const { taken, left } = await select("rancher-full", JSON.parse(moved), types);
    expect(taken).toContain("secrets/team/edge-1-x");
    expect(left).toContain("secrets/team/edge-1-x-old");
  });

  test("rancher-full keeps Helm's record, the first password and default accounts out when links lead there", async () => {
    const annotations = { "meta.helm.sh/release-name": "rancher", "meta.helm.sh/release-namespace": "cattle-system" };
    const pod = { serviceAccountName: "default", imagePullSecrets: [{ name: "bootstrap-secret" }] };
    const operator = make(
      "apps/v1",
      "Deployment",
      "cattle-system",
      "aks-config-operator",
      { annotations },
      { spec: { template: { spec: pod } } },
    );
    expect((await select("rancher-full", [...rancher, operator], types)).left).toEqual(decoys);
  });

  test("Rancher's own set from before the fix is seen to miss the PSACT secret", async () => {
    const problemsOf = async (name) =>
      (await select(upstream(`rancher-backup/rancher-resource-set-${name}.yaml`), rancher, types)).problems;
    expect(await problemsOf("full-before-psact")).toEqual([`left out ${PSACT}`]);
    expect(await problemsOf("full")).toEqual([]);
  });

  describe.each([
    ["without", undefined],
    ["with", { "clusterctl.cluster.x-k8s.io": "" }],
  ])("%s clusterctl's labels on the CRDs", (_, crdLabels) => {
    test("cluster-api takes what clusterctl move took, the Namespace, and the Secret that it missed", async () => {
      const labelled = realTypes(
        types.all.filter(({ resource }) => resource.endsWith(".x-k8s.io")).map((type) => ({ ...type, crdLabels })),
      );
      const folder = "clusterctl-move/team-lab";
      const moved = ids(readdirSync(upstream(folder)).flatMap((file) => readObjects(`${folder}/${file}`)));
      expect(moved).toHaveLength(28);
      expect(await select("cluster-api", [...capi, secret("team-lab", "stray")], labelled)).toEqual({
        taken: [...moved, "namespaces/team-lab", "secrets/team-lab/audit-policy"].sort(),
        left: ["secrets/team-lab/stray"],
        problems: [],
      });
    });
  });

  test("cluster-api follows clusterctl's labels and owners into a provider that it does not know", async () => {
    const label = (suffix) => ({ [`clusterctl.cluster.x-k8s.io${suffix}`]: "" });
    const index = realTypes([
      customType("Disk", "acme.test", { crdLabels: label("") }),
      customType("Rack", "acme.test", { crdLabels: label("/move") }),
      customType("Login", "acme.test", { crdLabels: label("/move-hierarchy"), namespaced: false }),
    ]);
    const ownedBy = (owner) => ({ annotations: { "scene.example.test/owner": owner } });
    const wanted = [
      make("acme.test/v1", "Disk", "team-lab", "owned", ownedBy("cluster.x-k8s.io/v1beta2,Cluster,lab-1")),
      make("acme.test/v1", "Disk", "team-lab", "marked", { labels: label("/move") }),
      make("acme.test/v1", "Rack", "team-lab", "a"),
      make("acme.test/v1", "Login", undefined, "a"),
      secret("acme-system", "password", ownedBy("acme.test/v1,Login,a")),
      secret("team-lab", "marked", { labels: label("/move-hierarchy") }),
      secret("team-lab", "lab-1-apiserver-etcd-client"),
    ];
    const unwanted = [
      make("acme.test/v1", "Disk", "team-lab", "loose"),
      make("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", "capi-system", "cluster-api"),
    ];
    expect((await select("cluster-api", [...capi, ...wanted, ...unwanted], index)).left).toEqual(ids(unwanted, index));
  });

  test("sylva takes its whole scene, and those of Cluster API and Rancher", async () => {
    expect(await select("sylva", [...sylva, ...capi, ...rancher], types)).toMatchObject({ left: decoys, problems: [] });
  });

  test.each([
    ["flux", ["sh.helm.release.v1.sylva-units.v1", "sylva-core-git-auth", "sylva-units-secrets"], 11],
    ["cert-manager", ["vault-tls"], 4],
    ["external-secrets", ["registry-admin", "vault-tls"], 8],
  ])("%s takes its own objects and just the Secrets that they need", async (name, secrets, total) => {
    const { taken, problems } = await select(name, sylva, types);
    expect(taken.filter((id) => id.startsWith("secrets/")).map((id) => id.split("/")[2])).toEqual(secrets);
    expect(taken).toHaveLength(total);
    expect(problems).toEqual([]);
  });

  test("cluster follows every product's links without a warning", async () => {
    const result = await select("cluster", [...sylva, ...capi, ...rancher], types);
    expect(result).toMatchObject({
      left: ["leases.coordination.k8s.io/cattle-system/cattle-controllers"],
      problems: [],
    });
  });

  test.each([
    [
      "rancher-full",
      [
        "management.cattle.io",
        "catalog.cattle.io",
        "fleet.cattle.io",
        "resources.cattle.io",
        "rke.cattle.io",
        "cluster.x-k8s.io",
      ],
    ],
    ["cert-manager", ["cert-manager.io"]],
  ])("%s takes or excludes each kind of the groups that it touches", async (name, groups) => {
    const { set } = await loadSet(name);
    const named = [...set.include, ...set.exclude].filter(({ resources }) => resources);
    const inGroups = types.all.filter(({ resource }) => groups.includes(resource.replace(/^[^.]*\./, "")));
    expect(inGroups.length).toBeGreaterThan(3);
    expect(inGroups.filter((type) => !named.some((rule) => matcherOf(rule).coversType(type)))).toEqual([]);
  });

  test("sylva gates on its operators, and has the release in its last stage", async () => {
    const { stages } = (await loadSet("sylva")).set.restore;
    const gated = stages.filter(({ waitFor }) => waitFor).flatMap(({ match }) => matching(match, sylva));
    expect(gated.map((id) => id.split("/")[2])).toEqual(["flux-system", "eso"]);
    const { type, object } = entriesOf(sylva, types).find(({ id }) => id === RELEASE);
    expect(stages.find(({ match }) => match.some((selector) => matches(selector, type, object)))).toBe(stages.at(-1));
  });

  test.each(["vault", "openbao"])("sylva preserves the servers, claims and keys of %s", async (name) => {
    const claim = make("v1", "PersistentVolumeClaim", "vault", "vault-raft-vault-0");
    const renamed = JSON.stringify([...sylva, claim])
      .replace(/"vault(?=["-])/g, `"${name}`)
      .replaceAll(",vault", `,${name}`);
    const preserved = matching((await loadSet("sylva")).set.restore.preserve, JSON.parse(renamed));
    expect(preserved).toEqual([
      `vaults.vault.banzaicloud.com/${name}/${name}`,
      `statefulsets.apps/${name}/${name}`,
      `secrets/${name}/${name}-unseal-keys`,
      `persistentvolumeclaims/${name}/${name}-raft-vault-0`,
    ]);
  });

  test("sylva's keepExisting and skip rules catch nothing that the scenes must restore", async () => {
    const { keepExisting, skip } = (await loadSet("sylva")).set.restore;
    expect(matching([...keepExisting, ...skip], [...sylva, ...capi, ...rancher])).toEqual([]);
  });
});
