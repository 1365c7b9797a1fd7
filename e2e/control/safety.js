// The promises that holds make, checked against everything that the controllers saw.
import { keyOf, replay } from "./history.js";

const PAUSE = "cluster.x-k8s.io/paused";

export const isHeld = ({ kind, spec = {}, metadata }) =>
  kind === "Deployment"
    ? spec.replicas === 0
    : spec.paused === true || spec.suspend === true || metadata.annotations?.[PAUSE] === "true";

const ownerNames = ({ metadata }) => (metadata.ownerReferences ?? []).map(({ kind, name }) => `${kind}/${name}`);
const isCustom = ({ apiVersion }) => apiVersion.includes(".");

function withDependents(original, scene) {
  const owned = scene.filter((one) => one.metadata.ownerReferences?.some(({ uid }) => uid === original.metadata.uid));
  return [original, ...owned.flatMap((one) => withDependents(one, scene))];
}

/** What an object of the source lacks in `world`, if anything. */
function lack(original, world) {
  const object = world.get(keyOf(original));
  if (!object) return "is missing";
  const fields = isCustom(original) ? Object.keys(original.status ?? {}) : [];
  if (fields.some((field) => object.status?.[field] === undefined)) return "has no status";
  return ownerNames(original).every((name) => ownerNames(object).includes(name)) ? undefined : "has no owner";
}

/** Each time that an object of these kinds was live while it, or something that it owns, was not whole. */
export function prematureReleases(history, scene, kinds) {
  const guarded = scene.filter(({ kind }) => kinds.includes(kind)).map((one) => [one, withDependents(one, scene)]);
  const faults = new Set();
  for (const [, world] of replay(history)) {
    for (const [original, parts] of guarded) {
      const object = world.get(keyOf(original));
      for (const part of object && !isHeld(object) ? parts : [])
        if (lack(part, world)) faults.add(`${keyOf(original)} is live, and ${keyOf(part)} ${lack(part, world)}`);
    }
  }
  return [...faults];
}

/** Each time that a controller ran while an object of its kind was there, but not whole. */
export function prematureStarts(history, scene, controller, kind) {
  const faults = new Set();
  for (const [, world] of replay(history)) {
    if (!world.has(controller) || isHeld(world.get(controller))) continue;
    const present = scene.filter((one) => one.kind === kind && world.has(keyOf(one)));
    for (const part of present.flatMap((one) => withDependents(one, scene)))
      if (lack(part, world)) faults.add(`${controller} runs, and ${keyOf(part)} ${lack(part, world)}`);
  }
  return [...faults];
}

/** The objects of these kinds that were live in both clusters at once. */
export function liveOnBothSides(sourceHistory, targetHistory, kinds) {
  const sides = [sourceHistory, targetHistory];
  const events = sides.flatMap((history, side) => history.map((event) => ({ ...event, side })));
  const live = [new Set(), new Set()];
  const both = new Set();
  for (const { type, object, side } of events.sort((a, b) => a.arrival - b.arrival)) {
    if (!kinds.includes(object.kind)) continue;
    const key = keyOf(object);
    live[side][type === "DELETED" || isHeld(object) ? "delete" : "add"](key);
    if (live.every((keys) => keys.has(key))) both.add(key);
  }
  return [...both];
}

/** A controller that reports each live object of these kinds as Ready. */
export function readyMaker(cluster, kinds) {
  return async (object) => {
    const { generation } = object.metadata;
    const ready = object.status?.conditions?.find(({ type }) => type === "Ready");
    if (!kinds.includes(object.kind) || isHeld(object) || ready?.observedGeneration === generation) return;
    const condition = { type: "Ready", status: "True", reason: "StandIn", message: "", observedGeneration: generation };
    const status = { conditions: [{ ...condition, lastTransitionTime: "2026-01-01T00:00:00Z" }] };
    await cluster.patch(`${await cluster.pathOf(object)}/status?fieldManager=stand-in`, { status });
  };
}

/** The spec, the annotations and their managers, which must be the same after a release as before the hold. */
export function essenceOf(object) {
  const { annotations = {}, managedFields = [] } = object.metadata;
  const { "deployment.kubernetes.io/revision": _, ...own } = annotations;
  const managers = managedFields
    .filter(({ subresource }) => subresource !== "status")
    .map(({ manager, operation, fieldsV1 }) => [`${manager} ${operation}`, fieldsV1["f:spec"]]);
  return { key: keyOf(object), spec: object.spec, data: object.data, own, managers: Object.fromEntries(managers) };
}
