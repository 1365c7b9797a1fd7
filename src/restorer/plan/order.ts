/** `on` goes first. Where edges form a cycle, weaker ones give way. */
export interface Edge<T> {
  on: T;
  strength: number;
}

/**
 * Every node once, after all that it depends on as far as cycles allow. An edge is broken only inside a cycle of edges
 * that are at least as strong as itself. Edges must lead to `nodes`. Takes linear time for each strength in use.
 */
export function dependencyOrder<T>(
  nodes: readonly T[],
  edgesOf: (node: T) => readonly Edge<T>[],
  strongest: number,
): T[] {
  const ordered: T[] = [];
  const place = (group: readonly T[], weakest: number): void => {
    const members = group === nodes ? undefined : new Set(group);
    const next = (node: T) =>
      edgesOf(node).flatMap(({ on, strength }) => (strength >= weakest && members?.has(on) !== false ? [on] : []));
    for (const component of components(group, next)) {
      if (component.length > 1 && weakest < strongest) place(component, weakest + 1);
      else for (const node of component) ordered.push(node);
    }
  };
  place(nodes, 0);
  return ordered;
}

interface Visit<T> {
  node: T;
  index: number;
  low: number;
  pending: T[];
  /** Its place on the stack of open nodes. */
  openAt: number;
}

/** Tarjan's strongly connected components, dependencies first. A loop, since an owner chain can outgrow the call stack. */
function* components<T>(nodes: readonly T[], next: (node: T) => T[]): Iterable<T[]> {
  const visits = new Map<T, Visit<T> | "done">();
  const open: Visit<T>[] = [];
  const path: Visit<T>[] = [];
  const enter = (node: T) => {
    const visit = { node, index: visits.size, low: visits.size, pending: next(node), openAt: open.length };
    visits.set(node, visit);
    open.push(visit);
    path.push(visit);
  };

  for (const root of nodes) {
    if (!visits.has(root)) enter(root);
    for (let top = path.at(-1); top; top = path.at(-1)) {
      if (top.pending.length > 0) {
        const neighbour = top.pending.pop() as T;
        const seen = visits.get(neighbour);
        if (!seen) enter(neighbour);
        else if (seen !== "done") top.low = Math.min(top.low, seen.index);
        continue;
      }
      path.pop();
      const parent = path.at(-1);
      if (parent) parent.low = Math.min(parent.low, top.low);
      if (top.low !== top.index) continue;
      const members = open.splice(top.openAt).reverse();
      for (const { node } of members) visits.set(node, "done");
      yield members.map(({ node }) => node);
    }
  }
}
