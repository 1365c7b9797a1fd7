import { whyNotReady } from "./gate.js";

const object = (kind, spec, status) => ({
  apiVersion: "v1",
  kind,
  metadata: { name: "a", generation: 2 },
  spec,
  status,
});
const unit = (...conditions) => ["units.example.test", object("Unit", {}, { conditions })];
const workload = (kind, spec, status) => [
  `${kind.toLowerCase()}s.apps`,
  object(kind, spec, { observedGeneration: 2, ...status }),
];
const ready = { type: "Ready", status: "True" };

test.each([
  [unit(ready), undefined],
  [unit({ ...ready, observedGeneration: 2 }), undefined],
  [unit({ ...ready, observedGeneration: 1 }), "its Ready condition is about an earlier generation"],
  [unit({ ...ready, status: "False", reason: "Auth", message: "no key" }), "Ready is False: Auth: no key"],
  [unit({ ...ready, type: "Healthy" }), "it has no Ready condition: no controller has reconciled it"],
  [workload("Deployment", { replicas: 2 }, { availableReplicas: 2, updatedReplicas: 2 }), undefined],
  [workload("Deployment", { replicas: 0 }, {}), undefined],
  [workload("Deployment", { replicas: 0 }, { observedGeneration: 1 }), "its controller has not seen it yet"],
  [workload("Deployment", {}, {}), "0 of 1 replicas are available"],
  [
    workload("Deployment", { replicas: 2 }, { availableReplicas: 2, updatedReplicas: 1 }),
    "1 of 2 replicas are up to date",
  ],
  [workload("StatefulSet", { updateStrategy: { type: "OnDelete" } }, { availableReplicas: 1 }), undefined],
  [workload("DaemonSet", {}, { desiredNumberScheduled: 3, numberAvailable: 2 }), "2 of 3 replicas are available"],
  [["jobs.batch", object("Job", {}, { conditions: [{ type: "Complete", status: "True" }] })], undefined],
  [["jobs.batch", object("Job", {}, {})], "it has not completed"],
])("readiness %#", ([resource, live], reason) => {
  expect(whyNotReady(resource, live)).toBe(reason);
});
