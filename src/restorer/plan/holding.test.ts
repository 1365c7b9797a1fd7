import { assignHolds, controllerWindows, stillStoppedUntil, stoppedUntil } from "./holding.js";

const rule = { resource: "deployments.apps", namespace: "ops", name: "operator", manages: [{}] };
const type = { resource: "deployments.apps", kind: "Deployment", namespaced: true, aliases: [] };
const operator = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "operator", namespace: "ops" } };
const gate = (...needs) => ({ name: "gate", match: [{ names: ["unit"] }], waitFor: "Ready", needs });

function step(id, stage, action, { owner, ...item } = {}) {
  const uidLinks = owner ? [{ target: owner, ownerKind: "Farm" }] : [];
  return { item: { id, uidLinks, managedBy: [], ...item }, stage, action, live: action === "create" ? undefined : {} };
}

function planOf(steps, rules = []) {
  const stages = [0, 1, 2].map((index) => ({
    rule: rules[index],
    steps: steps.filter(({ stage }) => stage === index),
  }));
  return { steps: new Map(steps.map((one) => [one.item.id, one])), stages, controllers: [] };
}

const token = (stage, action, id = "token") => step(id, stage, action, { managedBy: [rule] });
const windowOf = (plan, one = rule, prunes = false) => controllerWindows(plan, [one], prunes)[0];

test.each([
  ["nothing is written", "unchanged", [], undefined],
  ["a later stage brings its dependent", "create", [], 2],
  ["a gate comes before its dependent", "create", [undefined, gate()], 0],
])("an owner's hold where %s", (_, action, rules, heldUntil) => {
  const farm = step("farm", 0, "unchanged", { hold: {} });
  assignHolds(planOf([farm, step("host", 2, action, { owner: "farm" })], rules), new Map());
  expect(farm.heldUntil).toBe(heldUntil);
});

test("a controller is stopped from the first write to what it manages, until all that this owns is there", () => {
  expect(windowOf(planOf([step("other", 0, "create"), token(1, "create")]))).toMatchObject({ from: 1, until: 1 });
  const withChild = planOf([token(1, "create"), step("child", 2, "create", { owner: "token" })]);
  expect(windowOf(withChild)).toMatchObject({ from: 1, until: 2 });
  expect(windowOf(planOf([step("other", 0, "create"), token(1, "unchanged")])).from).toBeUndefined();
});

test("one that manages everything is stopped throughout, also for a prune alone", () => {
  const all = { ...rule, manages: undefined };
  expect(windowOf(planOf([step("a", 1, "create")]), all)).toMatchObject({ from: 0, until: 2 });
  const idle = planOf([step("a", 1, "unchanged")]);
  expect([windowOf(idle, all).from, windowOf(idle, all, true).from]).toEqual([undefined, 0]);
});

test("a gate that needs a controller starts it early, and a later stage stops it again", () => {
  const plan = planOf([token(0, "create"), token(2, "create", "late")], [undefined, gate({ names: ["operator"] })]);
  expect([0, 1, 2].map((stage) => stoppedUntil(windowOf(plan), type, operator, plan.stages, stage))).toEqual([1, 1, 2]);
});

test.each([
  ["none of its objects is there yet", [token(2, "create")], 2, 0],
  ["all are whole", [token(2, "unchanged")], 2, 0],
  ["only some are there", [token(2, "unchanged"), token(2, "create", "other")], 2, 2],
  ["one is half written, though a gate needs it", [token(2, "finish")], 1, 2],
])("a controller that an earlier run left stopped, where %s", (_, steps, usual, until) => {
  const plan = planOf(steps);
  expect(stillStoppedUntil(windowOf(plan), plan, usual, 0)).toBe(until);
});
