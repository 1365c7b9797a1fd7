import fc from "fast-check";
import { LiveObjects } from "../../collector/live-objects.js";
import { reachable } from "../../model/collections.js";
import { TypeIndex } from "../../model/resource-type.js";
import { combineRules } from "../../resourceset/restore-rules.js";
import { bareItem, Items } from "../prepare/item.js";
import { arrange } from "./arrange.js";
import { decideAll } from "./decide.js";
import { dependencyOrder } from "./order.js";

test("in a cycle, the weakest edge gives way", () => {
  const edges = { a: [{ on: "b", strength: 2 }], b: [{ on: "c", strength: 1 }], c: [{ on: "a", strength: 0 }] };
  for (const nodes of ["abc", "bca", "cab"])
    expect(dependencyOrder([...nodes], (node) => edges[node], 2).join("")).toBe("cba");
});

test("a chain may be longer than the call stack", () => {
  const nodes = Array.from({ length: 15_000 }, (_, index) => index);
  const ordered = dependencyOrder(nodes, (node) => (node + 1 < nodes.length ? [{ on: node + 1, strength: 0 }] : []), 2);
  expect(ordered.join()).toBe(nodes.reverse().join());
});

describe("the plan for any owner graph", () => {
  // One kind from each of several phases, and one that precedes its owner.
  const RESOURCES = ["configmaps", "limitranges", "deployments.apps", "replicasets.apps"];
  const versions = [{ name: "v1", verbs: [], hasStatus: false }];
  const types = RESOURCES.map((resource) => ({ resource, kind: resource, namespaced: true, aliases: [], versions }));
  const graphs = fc.array(
    fc.record({ type: fc.constantFrom(...types), owners: fc.uniqueArray(fc.nat(12), { maxLength: 3 }) }),
    {
      maxLength: 12,
      size: "max",
    },
  );
  const idIn = (graph, index) => `${graph[index]?.type.resource ?? "configmaps"}/n/${index}`;

  const live = new LiveObjects();

  function planOf(graph) {
    const items = new Items(live.bodies);
    for (const [index, { type, owners }] of graph.entries()) {
      const id = idIn(graph, index);
      const item = bareItem({ id, resource: type.resource, namespace: "n", name: `${index}`, type, version: "v1" });
      item.uidLinks = owners.map((owner) => ({ target: idIn(graph, owner), ownerKind: "Any", path: [] }));
      items.byId.set(id, item);
    }
    const input = { items, live, holds: new Map(), rules: combineRules([]), existing: "update" };
    const decisions = decideAll(input, { types: new TypeIndex(types), unavailableGroups: [] });
    return arrange(decisions, [], items).stages.flatMap(({ steps }) => steps);
  }

  test("has every object exactly once, each after all that it waits for", () => {
    const check = (graph) => {
      const steps = planOf(graph);
      expect(steps.map(({ item }) => item.id).sort()).toEqual(graph.map((_, index) => idIn(graph, index)).sort());
      for (const [place, step] of steps.entries()) {
        const isLate = ({ on, blocks }) => steps.indexOf(on) >= place || (blocks && on.phase > step.phase);
        if (step.after.some(isLate)) throw new Error(`${step.item.id} waits for a later step`);
      }
    };
    fc.assert(fc.property(graphs, check), { seed: 1, numRuns: 100 });
  });

  test("has each owner before its dependent, unless they are in a cycle", () => {
    const check = (given) => {
      const graph = given.map((node) => ({ ...node, type: types[0] }));
      const order = planOf(graph).map(({ item }) => Number(item.name));
      const ownersOf = (index) => graph[index].owners.filter((owner) => owner < graph.length);
      const outsideCycles = (index) => ownersOf(index).filter((owner) => !reachable([owner], ownersOf).has(index));
      return order.every((index, place) => outsideCycles(index).every((owner) => order.indexOf(owner) < place));
    };
    fc.assert(fc.property(graphs, check), { seed: 2, numRuns: 100 });
  });
});
