// @ts-check
// A namespace that Flux fills from Git, and a detector of what Helm and Flux then do in either cluster.
import { keyOf } from "../../control/history.js";
import { watch } from "../../control/watch.js";
import { configMap, namespaceNamed, unique, workspace } from "../../support/index.js";
import {
  applierPaths,
  gitSource,
  helmChart,
  helmRelease,
  helmSource,
  isReady,
  kustomization,
  reconcile,
  until,
} from "./objects.js";
import { gitRepository, helmRepository } from "./sources.js";

/** Each install and upgrade makes a new password, and runs the hook. With `waits`, it then waits for a Pod. */
const CHART = {
  "values.yaml": { size: "small" },
  "large.yaml": { size: "large" },
  "templates/password.yaml": `
apiVersion: v1
kind: Secret
metadata: { name: "{{ .Release.Name }}-password" }
stringData: { password: "{{ randAlphaNum 16 }}", size: "{{ .Values.size }}" }`,
  "templates/hook.yaml": `
apiVersion: v1
kind: ConfigMap
metadata:
  name: "{{ .Release.Name }}-hook-{{ .Release.Revision }}"
  annotations: { helm.sh/hook: "post-install,post-upgrade" }
data: { run: "{{ randAlphaNum 16 }}" }`,
  "templates/slow.yaml": `{{ if .Values.waits }}
apiVersion: v1
kind: Pod
metadata: { name: slow, annotations: { helm.sh/hook: post-upgrade } }
spec: { restartPolicy: Never, containers: [{ name: main, image: example.test/slow }] }
{{ end }}`,
};

/** @type {Promise<string> | undefined} */
let charts;

/**
 * With `tuned`, the release has `valuesFiles`, and its HelmChart is at that generation.
 * @type {(clusters: { source: any, target: any }, options?: { tuned?: number }) => Promise<any>}
 */
export async function openShop({ source, target }, { tuned } = {}) {
  const namespace = unique("shop");
  charts ??= helmRepository("db", CHART);
  const [url, git, work] = await Promise.all([charts, gitRepository(), workspace({ ownLockIn: [source, target] })]);
  const sourceRef = { kind: "HelmRepository", name: "charts" };
  /** @type {(values: object, interval?: string) => any} */
  const release = (values, interval = "1h") => {
    const spec = { chart: "db", sourceRef, interval, ...(tuned && { valuesFiles: ["values.yaml", "large.yaml"] }) };
    return helmRelease(namespace, "db", { chart: { spec }, values });
  };
  // With no variable at all, Flux would not substitute.
  const postBuild = {
    substituteFrom: [{ kind: "ConfigMap", name: "site", optional: true }],
    substitute: { UNUSED: "" },
  };
  const objects = {
    git: gitSource(namespace, "git", { url: git.url }),
    apps: kustomization(namespace, "apps", { postBuild }),
    chart: helmChart(namespace, `${namespace}-db`, {}),
    release: release({}),
  };
  git.commit({
    "charts.yaml": helmSource(namespace, "charts", { url }),
    "db.yaml": objects.release,
    // Without the ConfigMap `site` this gets another name, and Flux prunes the old one.
    "mirror.yaml": helmSource(namespace, `mirror-\${SITE:=none}`, { url }),
  });
  await source.apply([namespaceNamed(namespace), configMap(namespace, "site", { data: { SITE: "north" } })]);
  await source.apply([objects.git, objects.apps]);
  await until(source, objects.release, isReady);

  /** @type {(cluster: any) => Promise<void>} */
  const settle = async (cluster) => {
    await reconcile(cluster, objects.git, objects.apps);
    await until(cluster, objects.release, isReady);
    await reconcile(cluster, objects.chart, objects.release);
  };
  let interval = "1h";
  for (let generation = 2; generation <= (tuned ?? 0); generation++) {
    interval = `${generation}h`;
    git.commit({ "db.yaml": release({}, interval) });
    await settle(source);
  }

  const core = ["secrets", "configmaps"].map((resource) => `/api/v1/namespaces/${namespace}/${resource}`);
  const paths = [
    ...core,
    ...applierPaths(namespace),
    `/apis/source.toolkit.fluxcd.io/v1/namespaces/${namespace}/helmrepositories`,
  ];
  const watchers = { source: await watch(source, paths), target: await watch(target, paths) };
  const known = new Set((await watchers.source.history()).flatMap(effectsOf));
  return {
    namespace,
    work,
    objects,
    watchers,
    settle,
    /** Commits new values for the release. @param {object} values */
    commit: (values) => git.commit({ "db.yaml": release(values, interval) }),
    /** What has happened since the last call: in the source, and then in the target. */
    async effects() {
      /** @type {Record<string, string[]>} */
      const seen = {};
      for (const [side, { history }] of Object.entries(watchers)) {
        const fresh = (await history()).flatMap(effectsOf).filter((effect) => !known.has(effect));
        for (const effect of fresh) known.add(effect);
        seen[side] = [...new Set(fresh.map((effect) => effect.replace(/:.*/, "")))].sort();
      }
      return seen;
    },
  };
}

/** What follows the colon tells a new effect from the copy of an old one. @type {(event: any) => string[]} */
function effectsOf({ type, object }) {
  const { name, labels, uid } = object.metadata;
  if (type === "DELETED") return labels?.["kustomize.toolkit.fluxcd.io/name"] ? [`prune: ${keyOf(object)} ${uid}`] : [];
  if (name.endsWith("-password")) return [`new password: ${object.data.password}`];
  if (name.includes("-hook-")) return [`hook: ${object.data.run}`];
  if (labels?.owner === "helm" && labels.status === "deployed") return [`revision: ${object.data.release}`];
  return [];
}
