import { join } from "node:path";
import pMap from "p-map";
import {
  crd,
  freshCluster,
  isExcluded,
  kubestow,
  loadCrds,
  loadScene,
  make,
  outcomes,
  ownedInScene,
  readObjects,
  scratch,
  secret,
  sharedData,
  unpackedBackup,
  warningsOf,
  withSharedData,
  workspace,
} from "../support/index.js";
import { tarball } from "../support/other-tools.js";

const PSACT = "secrets/fleet-default/edge-1-admission-configuration-psact";
const rancherFile = (name) => sharedData(`rancher-backup/rancher-resource-set-${name}.yaml`);
const isContent = (id) => !/^(namespaces|customresourcedefinitions\.[^/]+)\//.test(id);

withSharedData.describe("the catalogue on the real CRDs and scenes", () => {
  let cluster;
  const scenes = {};
  let decoys;
  let runs;

  async function idsOf(objects) {
    const ids = objects.map(async (object) => {
      const [, group, namespace, plural] =
        /^\/apis?\/(?:([^/]+)\/)?v[^/]+\/(?:namespaces\/([^/]+)\/)?([^/]+)\/[^/]+$/.exec(await cluster.pathOf(object));
      return [group ? `${plural}.${group}` : plural, namespace, object.metadata.name].filter(Boolean).join("/");
    });
    return (await Promise.all(ids)).filter(isContent).sort();
  }
  const without = (ids, others) => ids.filter((id) => !others.includes(id));
  const allScenes = () => Object.values(scenes).flat().sort();

  /** What a set takes, apart from Namespaces and CRDs. It must do so without a warning. */
  function quietly(run) {
    expect(run.report).toMatchObject({ result: "complete", pointInTime: true, warnings: [] });
    return run.ids.filter(isContent);
  }

  beforeAll(async () => {
    // Without controllers nothing but the scenes is there, and nothing moves.
    cluster = await freshCluster({ controllers: false });
    await loadCrds(cluster, ".");
    for (const [name, links] of Object.entries({ rancher: 13, capi: 26, sylva: 3 })) {
      const scene = readObjects(sharedData(`scenes/${name}.yaml`));
      const live = await loadScene(cluster, scene);
      // Other scenarios trust loadScene too. It is checked here, where no controller rewrites a status.
      expect(live).toMatchObject(scene.map(({ status }) => (status ? { status } : {})));
      expect(live.flatMap(({ metadata }) => metadata.ownerReferences ?? [])).toHaveLength(links);
      scenes[name] = await idsOf(live);
    }
    decoys = await idsOf(readObjects(sharedData("scenes/rancher.yaml")).filter(isExcluded));
    // The seventh is a Namespace.
    expect(decoys).toHaveLength(6);
    await cluster.apply(secret("team-lab", "stray"));
    await cluster.kubectl("apply", "--server-side", "-f", rancherFile("full"));
    const printed = await cluster.kubectl("get", "resourcesets", "-o", "yaml", "--show-managed-fields");
    await cluster.kubectl("delete", "--wait=false", "-f", rancherFile("full"));

    const strictly = ["rancher-full", "cluster-api", "flux", "cert-manager", "external-secrets", "sylva", "cluster"];
    const plans = {
      ...Object.fromEntries(strictly.map((name) => [name, [name, ["--strict"]]])),
      basic: ["rancher-basic"],
      before: [rancherFile("full-before-psact"), ["--no-follow"]],
      following: [rancherFile("full-before-psact")],
      printed: [join(scratch({ "printed.yaml": printed }), "printed.yaml")],
    };
    const take = async ([name, args]) => [name, await unpackedBackup(cluster, ...args)];
    runs = Object.fromEntries(await pMap(Object.entries(plans), take, { concurrency: 4 }));
  }, 600_000);

  test("rancher-full takes its scene but for the decoys, and rancher-basic leaves every Secret too", async () => {
    const wanted = without(scenes.rancher, decoys);
    const isOfScene = (id) => scenes.rancher.includes(id);
    const full = quietly(runs["rancher-full"]);
    const namespace = readObjects(sharedData("scenes/rancher.yaml")).find(
      (one) => isExcluded(one) && one.kind === "Namespace",
    );
    expect(runs["rancher-full"].ids).not.toContain(`namespaces/${namespace.metadata.name}`);
    expect(full.filter(isOfScene)).toEqual(wanted);
    // Rancher embeds Cluster API, so it takes those kinds in any namespace.
    expect(without(full, [...scenes.rancher, ...scenes.capi])).toEqual([]);
    const basic = runs.basic;
    expect(basic.ids.filter(isOfScene)).toEqual(wanted.filter((id) => !id.startsWith("secrets/")));
    expect([basic.code, basic.ids.filter((id) => id.startsWith("secrets/"))]).toEqual([0, []]);
    expect(warningsOf(basic).filter((warning) => !warning.startsWith("reference-excluded secrets/"))).toEqual([]);
  });

  test("cluster-api takes what clusterctl move took, and the Secret that it missed", async () => {
    const moved = await idsOf(readObjects(sharedData("clusterctl-move/team-lab")));
    expect(moved).toHaveLength(28);
    const taken = quietly(runs["cluster-api"]);
    expect(without(taken, scenes.rancher)).toEqual([...moved, "secrets/team-lab/audit-policy"].sort());
  });

  test.each([
    [
      "flux",
      [
        "registry-admin",
        "sh.helm.release.v1.sylva-units.v1",
        "sylva-core-git-auth",
        "sylva-units-secrets",
        "vault-tls",
      ],
      20,
    ],
    ["cert-manager", ["vault-tls"], 4],
    ["external-secrets", ["registry-admin", "vault-tls"], 8],
  ])("%s takes its own objects and just the Secrets that they need", async (name, secrets, total) => {
    const run = runs[name];
    expect(run.report).toMatchObject({ result: "complete", warnings: [] });
    expect(run.ids.filter((id) => id.startsWith("secrets/")).map((id) => id.split("/")[2])).toEqual(secrets);
    expect(run.ids.filter((id) => !id.startsWith("customresourcedefinitions."))).toHaveLength(total);
  });

  test("sylva takes all three scenes but for the decoys, and cluster all but a Lease", async () => {
    expect(quietly(runs.sylva)).toEqual(without(allScenes(), decoys));
    expect(without(quietly(runs.cluster), ["secrets/team-lab/stray"])).toEqual(
      without(allScenes(), ["leases.coordination.k8s.io/cattle-system/cattle-controllers"]),
    );
  });

  test("Rancher's own file from before the fix gets the PSACT secret, or is incomplete with --no-follow", async () => {
    const ofScene = ({ ids }) => ids.filter((id) => scenes.rancher.includes(id));
    const leftOut = ({ report }) => report.warnings.filter(({ id }) => id?.includes("/fleet-default/"));
    const wanted = without(scenes.rancher, decoys);

    const before = runs.before;
    expect([before.code, ofScene(before)]).toEqual([3, without(wanted, [PSACT])]);
    const needer = expect.stringContaining("clusters.provisioning.cattle.io/fleet-default/edge-1");
    expect(leftOut(before)).toEqual([{ code: "reference-left-out", id: PSACT, message: needer }]);
    expect([runs.following.code, ofScene(runs.following)]).toEqual([0, wanted]);
    const after = runs.printed;
    expect([after.code, ofScene(after), leftOut(after)]).toEqual([0, wanted, []]);
  });

  const rehearse = async ({ report }) =>
    (await workspace()).run(undefined, "rehearse", report.archive, "-i", "key.txt", "-o", "json");

  test.each([
    ["lacks the PSACT secret fails, and names it", [PSACT]],
    ["has it is clean", []],
  ])("a rehearsal of an operator's archive that %s", async (_, lacking) => {
    const { ids, texts } = runs.following;
    const members = without(ids, lacking).map((id) => {
      const [resource, ...place] = id.split("/");
      const folder = resource.includes(".") ? resource : `${resource}.`;
      return [`${folder}#${JSON.parse(texts[id]).apiVersion.split("/").at(-1)}/${place.join("/")}.json`, texts[id]];
    });
    const cwd = scratch({ "b.tar.gz": await tarball(members) });
    const { code, report } = await kubestow(["rehearse", "b.tar.gz", "--set", "rancher-full", "-o", "json"], { cwd });
    const message = expect.stringContaining("clusters.provisioning.cattle.io/fleet-default/edge-1");
    expect([code, report.warnings]).toEqual([
      lacking.length > 0 ? 3 : 0,
      lacking.map((id) => ({ code: "reference-left-out", id, message })),
    ]);
  });

  test("all three scenes rehearse without a finding", async () => {
    const { code, report } = await rehearse(runs.sylva);
    expect([code, report.warnings]).toEqual([0, []]);
    expect(outcomes(report.objects)).toMatchObject({
      [PSACT]: "created",
      "vaults.vault.banzaicloud.com/vault/vault": "created",
      "clusters.cluster.x-k8s.io/team-lab/lab-1": "created",
    });
  });

  test("rancher-full finds a Secret of any name in any namespace, but not what it excludes", async () => {
    const rkeConfig = { machineSelectorFiles: [{ fileSources: [{ secret: { name: "any-name" } }] }] };
    const annotations = { "meta.helm.sh/release-name": "rancher", "meta.helm.sh/release-namespace": "cattle-system" };
    const labels = { app: "a" };
    const pod = {
      serviceAccountName: "default",
      imagePullSecrets: [{ name: "sh.helm.release.v1.rancher.v1" }],
      containers: [{ name: "a", image: "a" }],
    };
    await cluster.apply([
      make("v1", "Namespace", undefined, "team"),
      ...["any-name", "other"].map((name) => secret("team", name)),
      make("provisioning.cattle.io/v1", "Cluster", "team", "far", { spec: { rkeConfig } }),
      make("apps/v1", "Deployment", "cattle-system", "aks-config-operator", {
        annotations,
        spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } },
      }),
    ]);
    const { ids } = await unpackedBackup(cluster, "rancher-full");
    expect(ids.filter((id) => id.startsWith("secrets/team/"))).toEqual(["secrets/team/any-name"]);
    expect(ids).toContain("deployments.apps/cattle-system/aks-config-operator");
    expect(without(decoys, ids)).toEqual(decoys);
  });

  test("cluster-api follows clusterctl's labels and owners into a provider that it does not know", async () => {
    const label = (suffix) => ({ [`clusterctl.cluster.x-k8s.io${suffix}`]: "" });
    const provider = (kind, suffix, spec) => {
      const definition = crd("acme.test", kind, spec);
      return { ...definition, metadata: { ...definition.metadata, labels: label(suffix) } };
    };
    const login = make("acme.test/v1", "Login", undefined, "a");
    await cluster.apply([
      provider("Disk", ""),
      provider("Rack", "/move"),
      provider("Login", "/move-hierarchy", { scope: "Cluster" }),
    ]);
    const wanted = await idsOf(
      await loadScene(cluster, [
        make(
          "acme.test/v1",
          "Disk",
          "team-lab",
          "owned",
          ownedInScene(make("cluster.x-k8s.io/v1beta2", "Cluster", "team-lab", "lab-1")),
        ),
        make("acme.test/v1", "Disk", "team-lab", "marked", { labels: label("/move") }),
        make("acme.test/v1", "Rack", "team-lab", "a"),
        login,
        secret("default", "password", ownedInScene(login)),
        secret("team-lab", "marked", { labels: label("/move-hierarchy") }),
        secret("team-lab", "lab-1-apiserver-etcd-client"),
      ]),
    );
    await cluster.apply([
      make("acme.test/v1", "Disk", "team-lab", "loose"),
      make("clusterctl.cluster.x-k8s.io/v1alpha3", "Provider", "default", "cluster-api"),
    ]);
    expect(without(quietly(await unpackedBackup(cluster, "cluster-api")), allScenes())).toEqual(wanted);
  });
});
