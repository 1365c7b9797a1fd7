import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { kubestow, scratch, spawnKubestow, unique } from "../support/index.js";

let keys;

async function makeKeys() {
  const cwd = scratch();
  const recipient = (await kubestow(["keygen", "key.txt"], { cwd })).stdout.trim();
  return { identity: join(cwd, "key.txt"), recipient };
}

/** One backup and its restores, in a namespace and an API group of their own. */
export async function scenario({ source, target }, prefix = "t") {
  keys ??= makeKeys();
  const { identity, recipient } = await keys;
  const cwd = scratch();
  const namespace = unique(prefix);
  const group = `${namespace}.example.test`;
  // Its own lock, since scenarios share the target.
  const stateNamespace = await target.namespace("state");
  const self = { namespace, group, cwd, identity, stateNamespace, archive: "" };

  /** `set` is a built-in set's name, or the spec of one. */
  async function backup(set, cluster = source) {
    if (typeof set !== "string") {
      const head = { apiVersion: "kubestow/v1", kind: "ResourceSet", metadata: { name: "scenario" } };
      writeFileSync(join(cwd, "set.yaml"), JSON.stringify({ ...head, spec: { version: 1, ...set } }));
    }
    const args = ["backup", "--set", typeof set === "string" ? set : "./set.yaml", "-r", recipient, "-o", "json"];
    const { code, report, stderr } = await kubestow(args, { cluster, cwd });
    if (code !== 0) throw new Error(`the backup ended with ${code}\n${stderr}`);
    self.archive = report.archive;
    return report;
  }

  function startRestore(flags = [], cluster = target) {
    const args = ["restore", self.archive, "-i", identity, "--state-namespace", stateNamespace, "-o", "json"];
    return spawnKubestow([...args, ...flags], { cluster, cwd });
  }

  async function restore(flags, cluster) {
    const result = await startRestore(flags, cluster).done;
    const { objects = [], warnings = [], error } = result.report;
    const resultOf = (id) => objects.find((one) => one.id === id);
    return {
      ...result,
      resultOf,
      /** The result of an object in the scenario's namespace. */
      of: (resource, name) => resultOf(`${resource}/${namespace}/${name}`),
      warned: (code) => warnings.filter((one) => one.code === code),
      /** Compared with an empty list, it shows why a run went wrong. */
      trouble: [
        ...objects.filter(({ outcome }) => outcome === "failed" || outcome === "blocked"),
        ...(result.code === 0 ? [] : [{ code: result.code, error, warnings }]),
      ],
    };
  }

  const object = (apiVersion, kind, name, { metadata, ...rest } = {}) => ({
    apiVersion,
    kind,
    metadata: { name, namespace, ...metadata },
    ...rest,
  });

  return Object.assign(self, {
    backup,
    restore,
    startRestore,
    object,
    home: { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
    configMap: (name, rest) => object("v1", "ConfigMap", name, { data: { name }, ...rest }),
    custom: (kind, name, rest) => object(`${group}/v1`, kind, name, rest),
    /** A set of these resources in the scenario's namespace. */
    select: (...resources) => ({ include: [{ resources, namespaces: [namespace] }] }),
  });
}

/** Metadata that `loadScene` turns into owner references. */
export function ownedBy(...owners) {
  const names = owners.map(({ apiVersion, kind, metadata }) => `${apiVersion},${kind},${metadata.name}`);
  return { metadata: { annotations: { "scene.example.test/owner": names.join(";") } } };
}

export const changedPaths = ({ changes = [] }) => changes.map(({ path }) => path).sort();
