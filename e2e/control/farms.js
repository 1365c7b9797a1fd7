// A small installation with every sort of hold. Both functions take a `scope()`.
import { deployment, ownedInScene } from "../support/builders.js";

export const KINDS = ["Unit", "Farm", "Host", "Token"];
export const HELD_KINDS = ["Farm", "Unit", "CronJob", "Deployment"];

export function objectsOf({ home, namespace, make, custom }) {
  const secret = (name, owner) =>
    make("v1", "Secret", name, { data: { password: btoa(name) }, ...ownedInScene(owner) });
  const pod = { spec: { restartPolicy: "Never", containers: [{ name: "main", image: "none" }] } };
  const ready = { conditions: [{ type: "Ready", status: "True" }], revision: "r1" };
  const farm = custom("Farm", "absent", { spec: { size: 1 }, status: { phase: "Up", observedGeneration: 1 } });
  const host = custom("Host", "one", { spec: { rack: 1 }, status: { state: "provisioned" }, ...ownedInScene(farm) });
  const token = custom("Token", "db", { spec: { secretName: "db" }, status: { synced: "1-hash" } });
  return [
    home,
    deployment(namespace, "operator", { replicas: 2 }),
    custom("Unit", "base", { spec: { path: "base" }, status: ready }),
    farm,
    custom("Farm", "paused", { spec: { size: 1, paused: true }, status: { phase: "Up" } }),
    custom("Farm", "running", { spec: { size: 1, paused: false }, status: { phase: "Up" } }),
    ...[host, secret("one-key", host), token, secret("db", token)],
    make("batch/v1", "CronJob", "report", {
      spec: { schedule: "0 0 29 2 *", jobTemplate: { spec: { template: pod } } },
    }),
  ];
}

export function setOf({ namespace, group, select }, gate) {
  const of = (plural) => ({ resources: [`${plural}.${group}`] });
  const operators = { name: "operators", match: [of("units")], waitFor: "Ready", timeout: "4m", ...gate };
  return {
    ...select(`*.${group}`, "secrets", "deployments.apps", "cronjobs.batch"),
    references: [{ from: of("tokens"), path: "spec.secretName", to: "secrets", output: true }],
    restore: {
      holds: [
        { match: of("farms"), merge: { spec: { paused: true } } },
        { match: of("units"), merge: { spec: { suspend: true } } },
      ],
      controllers: [{ resource: "deployments.apps", namespace, name: "operator", manages: [of("tokens")] }],
      generations: [{ match: of("tokens"), path: "status.synced" }],
      busy: [{ fields: "metadata.annotations.busy?" }],
      stages: gate ? [operators] : [],
    },
  };
}
