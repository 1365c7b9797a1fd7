// The neighbouring Cluster API clusters of the e2e tests, on clusters in memory.
import { clusterOf, common, idOf, KINDS, sharedTemplate } from "../../e2e/control/neighbours.js";
import { SCENE_OWNER } from "../../e2e/support/builders.js";
import { crd, ownedBy } from "../testing/objects.js";
import { Workspace } from "../testing/workspace.js";

export function installKinds(cluster) {
  for (const [kind, group] of KINDS) {
    const definition = crd(kind, group);
    definition.spec.versions[0].name = "v1beta2";
    cluster.put(definition);
  }
}

/** Returns their IDs. */
export function load(cluster, objects) {
  for (const object of objects) {
    const owners = object.metadata.annotations?.[SCENE_OWNER].split(";").map((text) => {
      const [, kind, name] = text.split(",");
      return cluster.read(idOf({ kind, metadata: { ...object.metadata, name } }));
    });
    cluster.put(owners ? { ...object, metadata: { ...object.metadata, ...ownedBy(...owners).metadata } } : object);
  }
  return objects.map(idOf);
}

/** The source has the clusters `one` and `two`. Close `space` after use. */
export async function installNeighbours(...owners) {
  const space = await Workspace.open();
  const { source, target } = space;
  for (const cluster of [source, target]) installKinds(cluster);
  const shared = load(source, common());
  const [one, two] = ["one", "two"].map((name) => load(source, clusterOf(name)));
  const [template] = load(source, [sharedTemplate(...(owners.length > 0 ? owners : ["one", "two"]))]);
  return { space, source, target, one, two, template, shared: [...shared, template] };
}

/** Returns a function that gives the IDs of what has been written in the namespaces' objects since now. */
export function writesFromNow(cluster, actor = "kubestow") {
  const from = cluster.log.length;
  return () => [...new Set(cluster.log.slice(from).flatMap((write) => (write.actor === actor ? write.id : [])))];
}

/** The IDs of the objects that a controller could ever have seen being deleted with a finalizer. */
export function tornDown(cluster) {
  const isDying = ({ after }) =>
    after?.metadata.deletionTimestamp && after.metadata.finalizers?.includes("example.test/tear-down");
  return cluster.log.filter(isDying).map(({ id }) => id);
}
