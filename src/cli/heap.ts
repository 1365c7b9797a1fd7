import { memoryUsage } from "node:process";

const MIB = 1024 * 1024;
const CHECK_MS = 100;
/** How far the heap may grow between full collections. A run only moves down this list. */
const MARGINS: { percent: number; flags?: string[]; isDue(usage: NodeJS.MemoryUsage): boolean }[] = [
  // Buffers count as growth, so with large objects and a small heap V8 would collect after every few of them.
  { percent: 200, isDue: ({ arrayBuffers, heapUsed }) => arrayBuffers >= Math.max(32 * MIB, 2 * heapUsed) },
  // With memory to spare, V8 would let the heap grow to four times what is live.
  { percent: 70, isDue: ({ heapUsed }) => heapUsed >= 48 * MIB },
  // The flag makes full collections compact the heap.
  { percent: 15, flags: ["--optimize-for-size"], isDue: ({ heapUsed }) => heapUsed >= 80 * MIB },
];

/** Once any flag is set, Node compiles its own modules anew, so a small run is left alone. */
export function restrainHeap(): void {
  const ahead = [...MARGINS];
  const timer = setInterval(async () => {
    const usage = memoryUsage();
    const due = ahead.splice(0, ahead.findLastIndex(({ isDue }) => isDue(usage)) + 1).at(-1);
    if (ahead.length === 0) clearInterval(timer);
    if (!due) return;
    const flags = [`--heap-growing-percent=${due.percent}`, ...(due.flags ?? [])];
    (await import("node:v8")).setFlagsFromString(flags.join(" "));
  }, CHECK_MS).unref();
}
