import { holdsOfStage, scheduleHolds } from "./schedule.js";

const rule = { resource: "deployments.apps", namespace: "ops", name: "operator", manages: [{}] };
const type = { resource: "deployments.apps", kind: "Deployment", namespaced: true, aliases: [] };
const object = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "operator", namespace: "ops" } };
const plain = { name: "plain", match: [] };
const gate = (...needs) => ({ name: "gate", match: [{ names: ["unit"] }], waitFor: "Ready", needs });

function step(id, stage, action, { owner, ...item } = {}) {
  const live = action === "create" ? undefined : {};
  return { item: { id, type, managedBy: [], controls: [], ...item }, owner, stage, action, live };
}
const token = (stage, action, id = "token") => step(id, stage, action, { managedBy: [rule] });

function scheduleOf(steps, { stages = [plain, plain], controller = rule, prunes = false } = {}) {
  const ownership = {
    ownersOf: ({ owner }) => steps.filter(({ item }) => item.id === owner),
    ownedBy: ({ item }) => steps.filter(({ owner }) => owner === item.id),
  };
  return scheduleHolds(steps, ownership, { stages, controllers: [controller] }, { recorded: new Set(), prunes });
}

/** What a stage does about the target's running operator. */
function operatorAt(schedule, stage, inherited = new Set()) {
  const controllers = [{ id: "operator", version: "v1", type, object, rule }];
  return holdsOfStage(schedule, stage, { steps: [], controllers, recorded: inherited, inherited })[0];
}

test.each([
  ["nothing is written", "unchanged", plain, undefined],
  ["a later stage brings its dependent", "create", plain, 2],
  ["a gate comes before its dependent", "create", gate(), 0],
])("an owner's hold where %s", (_, action, second, heldUntil) => {
  const steps = [step("farm", 0, "unchanged", { hold: {} }), step("host", 2, action, { owner: "farm" })];
  expect(scheduleOf(steps, { stages: [plain, second] }).heldUntil.get("farm")).toBe(heldUntil);
});

test("a controller is stopped from the first write to what it manages, until all that this owns is there", () => {
  const windowOf = (...steps) => scheduleOf(steps).windows[0];
  expect(windowOf(step("other", 0, "create"), token(1, "create"))).toMatchObject({ from: 1, until: 1 });
  expect(windowOf(token(1, "create"), step("child", 2, "create", { owner: "token" }))).toMatchObject({
    from: 1,
    until: 2,
  });
  expect(windowOf(step("other", 0, "create"), token(1, "unchanged")).from).toBeUndefined();
});

test("one that manages everything is stopped throughout, also for a prune alone", () => {
  const controller = { ...rule, manages: undefined };
  const windowOf = (action, prunes?) => scheduleOf([step("a", 1, action)], { controller, prunes }).windows[0];
  expect(windowOf("create")).toMatchObject({ from: 0, until: 2 });
  expect([windowOf("unchanged").from, windowOf("unchanged", true).from]).toEqual([undefined, 0]);
});

test("a gate that needs a controller starts it early, and a later stage stops it again", () => {
  const stages = [plain, gate({ names: ["operator"] })];
  const schedule = scheduleOf([token(0, "create"), token(2, "create", "late")], { stages });
  expect([0, 1, 2].map((stage) => operatorAt(schedule, stage).until)).toEqual([1, 1, 2]);
  expect(operatorAt(schedule, 2).patch).toEqual({ spec: { replicas: 0 } });
});

test.each([
  ["none of its objects is there yet", [token(2, "create")], plain, 0],
  ["all are whole", [token(2, "unchanged")], plain, 0],
  ["only some are there", [token(2, "unchanged"), token(2, "create", "other")], plain, 2],
  ["one is half written, though a gate needs it", [token(2, "finish")], gate({ names: ["operator"] }), 2],
])("a controller that an earlier run left stopped, where %s", (_, steps, second, until) => {
  const hold = operatorAt(scheduleOf(steps, { stages: [plain, second] }), 0, new Set(["operator"]));
  expect([hold.until, hold.patch]).toEqual([until, undefined]);
});

test("a write keeps a hold that is on record, whatever the rules of this run", () => {
  const written = step("farm", 0, "update");
  const recorded = new Set(["farm"]);
  const facts = { steps: [written], controllers: [], recorded, inherited: recorded };
  const [hold] = holdsOfStage(scheduleOf([written]), 0, facts);
  expect([hold.patch, hold.until, hold.step]).toEqual([{}, undefined, written]);
});
