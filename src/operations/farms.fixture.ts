// The farms of the e2e tests on clusters in memory, with the same checks of what controllers get to see.
import { KINDS, objectsOf, setOf } from "../../e2e/control/farms.js";
import { essenceOf, isHeld, prematureReleases, prematureStarts } from "../../e2e/control/safety.js";
import { SCENE_OWNER, scope } from "../../e2e/support/builders.js";
import { guessPlural } from "../model/builtin-types.js";
import { joinResource } from "../model/id.js";
import { groupOf } from "../model/object.js";
import { crd, GROUP, ownedBy } from "../testing/objects.js";
import { Workspace } from "../testing/workspace.js";

export const RECORD = "configmaps/kube-system/kubestow-holds";
export const codesOf = ({ warnings }) => warnings.map(({ code }) => code);

/** Accepts a write whose `verb id[/subresource]` matches, and whose body does. */
export function write(line, body = /(?:)/) {
  return (request) => {
    const target = [request.id, request.options?.subresource].filter(Boolean).join("/");
    return request.isWrite && line.test(`${request.verb} ${target}`) && body.test(JSON.stringify(request.body));
  };
}

/** Kills the run once the cluster has carried out the first request that `at` accepts. */
export async function killAt(cluster, at, start) {
  let isReached = false;
  cluster.hooks.push(async (request, forward) => {
    if (isReached || !at(request)) return forward();
    isReached = true;
    return forward().finally(() => request.client.kill());
  });
  await expect(start()).rejects.toMatchObject({ code: "cluster-unreachable" });
  expect(isReached).toBe(true);
}

/** With `gate`, the Unit has a stage of its own; its keys go into that stage. Close `space` after use. */
export async function install({ gate, makesReady = true } = {}) {
  const space = await Workspace.open();
  const { source, target } = space;
  const here = scope("farm", GROUP);
  const idOf = ({ apiVersion, kind, metadata }) =>
    here.id(joinResource(guessPlural(kind), groupOf(apiVersion)), metadata.name);

  for (const kind of KINDS) for (const cluster of [source, target]) cluster.put(crd(kind));
  const [home, ...objects] = objectsOf(here);
  source.put(home);
  const scene = [];
  const original = (name) => scene.find(({ kind, metadata }) => `${kind}/${metadata.name}` === name);
  for (const object of objects) {
    const owner = object.metadata.annotations?.[SCENE_OWNER].split(",").slice(1).join("/");
    if (owner) Object.assign(object.metadata, ownedBy(original(owner)).metadata);
    scene.push(source.put(object));
  }
  const id = (name) => idOf(original(name));

  /** Plays the controller of Units. */
  function reconcile() {
    const unit = target.read(id("Unit/base"));
    if (!unit || isHeld(unit)) return;
    const conditions = [{ type: "Ready", status: "True", observedGeneration: unit.metadata.generation }];
    target.edit(id("Unit/base"), { status: { conditions } }, "stand-in");
  }
  if (makesReady) target.hooks.push((_, forward) => forward().finally(reconcile));

  // One order for the writes of both clusters.
  const arrivals = new Map();
  const noteArrivals = () => {
    for (const entry of [...source.log, ...target.log]) if (!arrivals.has(entry)) arrivals.set(entry, arrivals.size);
  };
  for (const cluster of [source, target]) cluster.hooks.push((_, forward) => forward().finally(noteArrivals));
  function history(cluster) {
    noteArrivals();
    return cluster.log.map((entry) => ({
      type: entry.after ? "MODIFIED" : "DELETED",
      object: entry.after ?? entry.before,
      arrival: arrivals.get(entry),
    }));
  }

  const set = space.setFile(setOf(here, gate));
  const key = (name) => name.replace("/", `/${here.namespace}/`);
  return {
    ...{ space, source, target, here, scene, id, idOf, key, history, reconcile },
    archive: async () => (await space.backup({ set })).archive,
    migrate: (options = {}) => space.migrate({ set, ...options }),
    record: (cluster) => JSON.parse(cluster.read(RECORD).data["holds.json"]).holds,
    /** Every object is there with its true values and its managers, and nothing is on record. */
    expectTrue(cluster) {
      expect(scene.map((one) => essenceOf(cluster.read(idOf(one))))).toEqual(scene.map(essenceOf));
      expect(cluster.read(RECORD)).toBeUndefined();
    },
    /** No controller in the target ever saw a live object that was not whole. */
    expectNothingPremature() {
      expect(prematureReleases(history(target), scene, ["Farm", "Unit"])).toEqual([]);
      expect(prematureStarts(history(target), scene, key("Deployment/operator"), "Token")).toEqual([]);
    },
  };
}
