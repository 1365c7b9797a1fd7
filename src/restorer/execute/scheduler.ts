import { append } from "../../model/collections.js";

export interface Work<T> {
  /** Tasks outside the batch are ignored. They must form no cycle. */
  after(task: T): Iterable<T>;
  bytes(task: T): number;
  /** May call `idle` once it only waits: its slot goes to another task, while its dependents still wait for it. */
  run(task: T, idle: () => void): Promise<void>;
}

/** A body exists several times over while it is parsed, sent and answered. */
const MAX_BYTES_IN_FLIGHT = 6 * 1024 * 1024;

/** Runs each task after its dependencies, many at once. After an error it starts no more, and waits for the rest. */
export function runInOrder<T>(tasks: readonly T[], concurrency: number, work: Work<T>): Promise<void> {
  const { ready, done } = tracker(tasks, work.after);
  let next = 0;
  let running = 0;
  let busy = 0;
  let bytes = 0;
  let failure: { error: unknown } | undefined;

  return new Promise((resolve, reject) => {
    const start = async (task: T) => {
      let size: number | undefined = work.bytes(task);
      running++;
      busy++;
      bytes += size;
      const free = () => {
        if (size === undefined) return;
        busy--;
        bytes -= size;
        size = undefined;
      };
      try {
        await work.run(task, () => {
          free();
          fill();
        });
        done(task);
      } catch (error) {
        failure ??= { error };
      }
      free();
      running--;
      fill();
    };
    const fill = () => {
      while (!failure && next < ready.length && busy < concurrency && bytes < MAX_BYTES_IN_FLIGHT)
        void start(ready[next++] as T);
      if (running > 0) return;
      if (failure) reject(failure.error);
      else resolve();
    };
    fill();
  });
}

/** `ready` grows as `done` clears the last dependency of a task. */
function tracker<T>(tasks: readonly T[], after: Work<T>["after"]): { ready: T[]; done(task: T): void } {
  const unmet = new Map(tasks.map((task) => [task, 0]));
  const dependents = new Map<T, T[]>();
  for (const task of tasks) {
    for (const dependency of after(task)) {
      if (!unmet.has(dependency)) continue;
      unmet.set(task, (unmet.get(task) ?? 0) + 1);
      append(dependents, dependency, task);
    }
  }
  const ready = tasks.filter((task) => unmet.get(task) === 0);
  for (const task of ready) unmet.delete(task);
  const done = (task: T) => {
    for (const dependent of dependents.get(task) ?? []) {
      const left = (unmet.get(dependent) ?? 0) - 1;
      unmet.set(dependent, left);
      if (left > 0) continue;
      unmet.delete(dependent);
      ready.push(dependent);
    }
    dependents.delete(task);
  };
  return { ready, done };
}
