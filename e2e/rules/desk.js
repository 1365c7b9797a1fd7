import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { kubestow, scratch, unique } from "../support/index.js";

/** A folder with a key in it, and the commands that an operator would run there. */
export async function openDesk() {
  const cwd = scratch();
  const recipient = (await kubestow(["keygen", "key.txt"], { cwd })).stdout.trim();
  const run = (cluster, ...args) => kubestow(args, { cluster, cwd });
  const file = (content) => {
    const name = `${unique("file")}.yaml`;
    writeFileSync(join(cwd, name), typeof content === "string" ? content : JSON.stringify(content));
    return name;
  };
  const set = (spec) => file({ apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name: "shop" }, spec });
  return {
    cwd,
    recipient,
    run,
    file,
    set,
    rules: (spec) => file({ apiVersion: "kubestow/v1", kind: "RestoreRules", spec }),
    /** Returns the archive's path. `spec` may also be the name of a set. */
    async backup(cluster, spec, ...args) {
      const name = typeof spec === "string" ? spec : set(spec);
      const { report, stderr } = await run(cluster, "backup", "--set", name, "-r", recipient, "-o", "json", ...args);
      if (!report?.archive) throw new Error(stderr);
      return report.archive;
    },
    restore: (cluster, archive, ...args) => run(cluster, "restore", archive, "-i", "key.txt", "-o", "json", ...args),
  };
}

export const configMap = (namespace, name, data = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace, ...metadata },
  data,
});

export const secret = (namespace, name, stringData = {}, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name, namespace, ...metadata },
  stringData,
});

export const namespaceNamed = (name, metadata = {}) => ({
  apiVersion: "v1",
  kind: "Namespace",
  metadata: { name, ...metadata },
});

export function workload(kind, namespace, name, podSpec = {}, metadata = {}) {
  const labels = { app: name };
  const template = {
    metadata: { labels },
    spec: { containers: [{ name: "main", image: "example.test/main" }], ...podSpec },
  };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name, namespace, ...metadata },
    spec: { replicas: 1, selector: { matchLabels: labels }, template },
  };
}

export const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  ownerReferences: [{ apiVersion, kind, name, uid }],
});
export const outcomes = (results) => Object.fromEntries(results.map(({ id, outcome }) => [id, outcome]));
export const decoded = (object, key) => Buffer.from(object.data[key], "base64").toString();
