// Stand-ins for other products: their kinds without schemas, and workloads with their controllers' names. None runs.
import { crd, deployment, namespace, object, ownedBy } from "../testing/objects.js";
import { Workspace } from "../testing/workspace.js";

/** Opens a workspace for each test. */
export function useWorkspace(begin: (space: Workspace) => void): void {
  let space: Workspace;
  beforeEach(async () => {
    space = await Workspace.open();
    begin(space);
  });
  afterEach(() => space.close());
}

export function kind(name, group, { scope = "Namespaced", hasStatus = true, extra = {} } = {}) {
  const definition = crd(name, group, extra);
  definition.spec.scope = scope;
  if (!hasStatus) delete definition.spec.versions[0].subresources;
  return definition;
}

/** Puts the objects with their Namespaces, and returns the last as stored. */
export function put(cluster, ...objects) {
  for (const { metadata } of objects)
    if (metadata.namespace && !cluster.read(`namespaces/${metadata.namespace}`))
      cluster.put(namespace(metadata.namespace));
  return objects.map((one) => cluster.put(one)).at(-1);
}

export const custom = (group, name, path, extra?) => object(`${group}/v1`, name, path, extra);

export function workload(name, path, labels = {}, extra = {}) {
  return { ...deployment(path, { replicas: 1 }, { metadata: { labels, ...extra.metadata } }), kind: name };
}

/** The first owner is the controller. */
export function controlledBy(...owners) {
  const { metadata } = ownedBy(...owners);
  metadata.ownerReferences[0].controller = true;
  return { metadata };
}

export const resultOf = ({ objects }, id) => objects.find((one) => one.id === id);
export const codesOf = ({ warnings }) => warnings.map(({ code }) => code);
export const versionsOf = (cluster, id) => cluster.log.filter((write) => write.id === id).map(({ after }) => after);

/** The replicas that a workload had at each write of an object. */
export function replicasAtWritesOf(cluster, id, controller) {
  let replicas: unknown;
  const seen = new Set();
  for (const write of cluster.log) {
    if (write.id === controller) replicas = write.after?.spec.replicas;
    if (write.id === id && write.actor !== "test") seen.add(replicas);
  }
  return [...seen];
}
