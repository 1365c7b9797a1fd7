import { isEmpty } from "../json/json.js";
import { getAt, listAt, type Path, textAt } from "../json/path.js";
import { fieldManagersOf } from "../model/field-ownership.js";
import { idOf } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { filledByTarget, type KindRule, keptFromTarget, leftToTarget, type Override } from "./rule.js";

const spec = (...keys: string[]): Path[] => keys.map((key) => ["spec", key]);
const ADDRESSES = spec("clusterIP", "clusterIPs");
const FAMILIES = spec("ipFamilies", "ipFamilyPolicy");
const HEALTH_PORT = spec("healthCheckNodePort");

export const service: KindRule = {
  resources: ["services"],

  overrides(object, live) {
    const keepsAddress = !isHeadless(object) && !isHeadless(live) && getAt(object, ["spec", "clusterIP"]) !== undefined;
    const hasHealthPort = getAt(object, ["spec", "healthCheckNodePort"]) !== undefined;
    const fixed = [...(keepsAddress ? [...ADDRESSES, ...FAMILIES] : []), ...(hasHealthPort ? HEALTH_PORT : [])];
    const ports = live && !pinsNodePorts(object) ? nodePorts(object, live, "the target allocated another port") : [];
    return [
      ...keptFromTarget(live, "the target allocated another, and it cannot change", fixed),
      ...ports.filter(({ value }) => value),
    ];
  },

  // Only the refused field is given up. It happens in a later pass, once every Service that can keep its own has.
  fallback(object, live, error) {
    const why = "the target cannot allocate the archived one";
    if (/HealthCheck ?NodePort/i.test(error.message)) return leftToTarget(live, why, HEALTH_PORT);
    if (error.status !== 422) return [];
    const refused = (pattern: RegExp) => error.fields.some((field) => pattern.test(field));
    const addresses = isHeadless(object) || isHeadless(live) ? [] : ADDRESSES;
    return [
      ...leftToTarget(live, why, refused(/^spec\.ipFamil/) ? [...FAMILIES, ...addresses] : []),
      ...leftToTarget(live, why, refused(/^spec\.clusterIP/) ? addresses : []),
      ...nodePorts(object, live, why).filter(({ path }) => error.fields.includes(`spec.ports[${path[2]}].nodePort`)),
    ];
  },
};

function isHeadless(object: KubeObject | undefined): boolean {
  return textAt(object, "spec", "clusterIP") === "None";
}

/** A port that somebody chose has an owner; one that the server allocated has none. */
function pinsNodePorts(object: KubeObject): boolean {
  return JSON.stringify(fieldManagersOf(object)).includes('"f:nodePort"');
}

function nodePorts(object: KubeObject, live: KubeObject | undefined, why: string): Override[] {
  const keyOf = (port: unknown) => `${getAt(port, ["port"])}/${getAt(port, ["protocol"])}`;
  return listAt(object, "spec", "ports").flatMap((port, index) => {
    const twin = listAt(live, "spec", "ports").find((other) => keyOf(other) === keyOf(port));
    const override = { path: ["spec", "ports", index, "nodePort"], value: getAt(twin, ["nodePort"]), why };
    return getAt(port, ["nodePort"]) === undefined ? [] : [override];
  });
}

export const ingress: KindRule = {
  resources: ["ingresses.networking.k8s.io"],
  overrides: (object, live) => filledByTarget(object, live, spec("ingressClassName")),
};

/** A default class claims each Ingress that is created without one, so it comes after them. */
export const ingressClass: KindRule = { resources: ["ingressclasses.networking.k8s.io"], role: "limit" };

export const endpoints: KindRule = {
  resources: ["endpoints"],
  skip: (object, archived) =>
    isEmpty(getAt(archived(idOf("services", object)), ["spec", "selector"]))
      ? undefined
      : "Kubernetes generates it from the Service's selector",
};
