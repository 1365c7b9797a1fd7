import {
  admissionWebhook,
  apiProxy,
  deployment,
  dropLocks,
  expectExit,
  freshPair,
  interrupt,
  loadCrds,
  loadScene,
  namespaceNamed,
  recordOf,
  resultOf,
  sharedData,
  withSharedData,
  workspace,
  write,
} from "../support/index.js";
import { keyOf, valuesOf, whenFirst } from "./history.js";
import { essenceOf, isHeld, liveOnBothSides, prematureReleases, prematureStarts, readyMaker } from "./safety.js";
import { collectionsOf, watch } from "./watch.js";

withSharedData.describe("real scenes, killed while objects arrive and while they are released, and run again", () => {
  let source;
  let target;
  let work;

  beforeAll(async () => {
    [{ source, target }, work] = await Promise.all([freshPair(), workspace()]);
  });

  /** Checks what holds for every set, and returns what the target's controllers saw. */
  async function migrateWithKills(set, scene, heldKinds, kills) {
    const namespaced = scene.filter(({ kind }) => kind !== "Namespace");
    const collections = await collectionsOf(source, namespaced);
    const watchers = [
      await watch(source, collections),
      await watch(target, collections, readyMaker(target, ["Kustomization"])),
    ];
    const proxies = { source: await apiProxy(source), target: await apiProxy(target) };
    const migrate = () => work.migrate(proxies.source, proxies.target, set, "--yes");
    for (const [side, at] of kills) {
      await interrupt(migrate(), proxies[side], at);
      await dropLocks("kube-system", source, target);
    }
    const result = await migrate();
    expectExit(result, 0);

    const [before, after] = await Promise.all(watchers.map(({ history }) => history()));
    for (const { stop } of watchers) stop();
    expect(prematureReleases(after, scene, heldKinds)).toEqual([]);
    expect(liveOnBothSides(before, after, heldKinds)).toEqual([]);
    const held = scene.filter(({ kind }) => heldKinds.includes(kind));
    for (const key of held.map(keyOf)) {
      expect([key, valuesOf(before, key, isHeld)]).toEqual([key, [false, true]]);
      expect([key, valuesOf(after, key, isHeld).at(0)]).toEqual([key, true]);
    }
    expect((await Promise.all(held.map(target.read))).map(essenceOf)).toEqual(held.map(essenceOf));
    expect(await Promise.all(scene.map(source.read))).not.toContain(undefined);
    expect(await recordOf(target, "kube-system")).toBeUndefined();
    return { history: after, result };
  }

  test("Cluster API, once the target has its CRDs", async () => {
    const providers = ["core", "bootstrap-kubeadm", "control-plane-kubeadm", "infrastructure-docker"];
    const folders = providers.map((name) => `cluster-api/${name}`);
    await loadCrds(source, folders);
    const scene = await loadScene(source, sharedData("scenes", "capi.yaml"));
    const refused = await work.migrate(source, target, "cluster-api", "--yes");
    expectExit(refused, 2);
    expect(refused.stderr).toContain("does not serve");
    await loadCrds(target, folders);
    await migrateWithKills(
      "cluster-api",
      scene,
      ["Cluster", "ClusterResourceSet"],
      [
        ["target", write(/POST .*\/machines$/)],

        ["target", write(/PATCH .*clusters\/lab-1$/, /"paused":null/)],
      ],
    );

    const arrived = await Promise.all(scene.map(target.read));
    const content = ({ kind, metadata, spec, data, status }) => ({ kind, name: metadata.name, spec, data, status });
    expect(arrived.map(content)).toEqual(scene.map(content));
  });

  test("Sylva, into a target that has its controllers and a webhook", async () => {
    const folders = ["flux", "external-secrets", "cert-manager", "vault-operator"];
    await Promise.all([source, target].map((cluster) => loadCrds(cluster, folders)));
    const flux = { "app.kubernetes.io/part-of": "flux" };
    const controllers = (replicas) => [
      ...["flux-system", "external-secrets"].map((name) => namespaceNamed(name)),
      ...["source-controller", "kustomize-controller"].map((name) =>
        deployment("flux-system", name, { replicas, labels: flux }),
      ),
      deployment("external-secrets", "external-secrets", {
        replicas,
        labels: {
          "kustomize.toolkit.fluxcd.io/name": "eso",
          "kustomize.toolkit.fluxcd.io/namespace": "sylva-system",
        },
      }),
    ];
    const scene = [
      ...(await source.apply(controllers(1))).slice(2),
      ...(await loadScene(source, sharedData("scenes", "sylva.yaml"))),
    ];
    const [, , ...own] = await target.apply(controllers(2));
    // As the operator units have left them, so that the migration has nothing to ask.
    const bare = ({ apiVersion, kind, metadata: { name, labels } }) => ({
      apiVersion,
      kind,
      metadata: { name, labels },
    });
    await target.apply(scene.filter(({ kind }) => kind === "Namespace").map(bare));
    const webhook = await admissionWebhook(target, ({ operation, object }) =>
      operation === "CREATE" && !isHeld(object) ? "it is not suspended" : undefined,
    );
    await webhook.install({ resources: ["kustomizations", "helmreleases", "gitrepositories"] });

    const { history, result } = await migrateWithKills(
      "sylva",
      scene,
      ["Kustomization", "HelmRelease", "GitRepository"],
      [
        ["target", write(/PATCH .*kustomizations\/eso$/, /"suspend":null/)],
        ["target", write(/POST .*\/externalsecrets$/)],
        ["target", write(/PATCH .*helmreleases\/sylva-units$/, /"suspend":null/)],
      ],
    );

    expect(webhook.requests.filter(({ operation, dryRun }) => operation === "CREATE" && !dryRun)).toHaveLength(6);
    const first = (key, test?) => whenFirst(history, key, test);
    const release = "HelmRelease/sylva-system/sylva-units";
    for (const unit of ["flux-system", "eso"]) {
      const isReady = ({ status }) => status?.conditions?.some(({ reason }) => reason === "StandIn");
      expect(first(`Kustomization/sylva-system/${unit}`, isReady)).toBeLessThan(first(release));
    }
    const lastArrival = Math.max(...scene.filter(({ metadata }) => metadata.namespace).map((one) => first(keyOf(one))));
    for (const key of [release, "Kustomization/sylva-system/hashicorp-vault"])
      expect(first(key, (one) => !isHeld(one))).toBeGreaterThan(lastArrival);
    for (const [secret, maker] of [
      ["vault/vault-tls", "Certificate/vault/vault-tls"],
      ["vault/vault-unseal-keys", "Vault/vault/vault"],
      ["sylva-system/registry-admin", "ExternalSecret/sylva-system/registry-admin"],
    ])
      expect(first(`Secret/${secret}`)).toBeLessThan(first(maker));

    const operator = "Deployment/external-secrets/external-secrets";
    expect(prematureStarts(history, scene, operator, "ExternalSecret")).toEqual([]);
    expect(valuesOf(history, operator, ({ spec }) => spec.replicas)).toEqual([2, 0, 2]);
    expect((await Promise.all(own.map(target.read))).map(essenceOf)).toEqual(own.map(essenceOf));
    expect(resultOf(result, "deployments.apps/flux-system/source-controller").outcome).toBe("skipped");
    expect((await source.read(own[2])).spec.replicas).toBe(0);
  });
});
