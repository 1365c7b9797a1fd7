import { combineRules } from "../../resourceset/restore-rules.js";
import { lacksStatus, statusFor } from "./status.js";

const type = { resource: "widgets.a.test", kind: "Widget", namespaced: true, aliases: [] };
const widget = (status, metadata = {}) => ({
  apiVersion: "a.test/v1",
  kind: "Widget",
  metadata: { name: "a", generation: 7, ...metadata },
  status,
});
const restored = (status, generation, { rules = {}, awaited = false, resource = type.resource } = {}) =>
  statusFor({ item: { resource, type }, awaited }, widget(status), generation, combineRules([rules]));

test.each([
  [7, 1, 1],
  [7, 9, 9],
  [9, 2, 2],
  [6, 1, undefined],
  [6, 4, 3],
  [2, 9, 2],
  [-1, 1, -1],
])(
  "of generation 7, observedGeneration %d becomes at generation %d: %s",
  (observedGeneration, generation, expected) => {
    expect(restored({ observedGeneration }, generation)).toEqual({ observedGeneration: expected });
  },
);

test("a generation that counts another object's is left alone", () => {
  const status = (own) => ({
    members: [{ observedGeneration: 7 }],
    old: { conditions: [{ observedGeneration: own }] },
  });
  expect(restored(status(7), 1)).toEqual(status(1));
});

test("a rule rebases a generation that starts a text", () => {
  const rules = { generations: [{ match: {}, path: "status.synced" }] };
  expect(restored({ synced: "7-abc7" }, 2, { rules })).toEqual({ synced: "2-abc7" });
});

test("an awaited object does not bring its Ready condition", () => {
  const conditions = [{ type: "Ready" }, { type: "Other" }];
  expect(restored({ conditions }, 1, { awaited: "Ready" })).toEqual({ conditions: [{ type: "Other" }] });
});

test("a built-in workload's status is left to Kubernetes", () => {
  expect(restored({ replicas: 3 }, 1, { resource: "deployments.apps" })).toBeUndefined();
});

test("a status is lacking if it is absent or the CRD's default, and not if somebody wrote it", () => {
  const owning = (field) => ({ managedFields: [{ manager: "operator", fieldsV1: { [field]: {} } }] });
  const wanted = widget({ phase: "Done" }, owning("f:status"));
  const lives = [
    widget(undefined),
    widget({ phase: "New" }, owning("f:spec")),
    widget({ phase: "New" }, owning("f:status")),
  ];
  expect(lives.map((live) => lacksStatus(live, wanted, wanted.status))).toEqual([true, true, false]);
});
