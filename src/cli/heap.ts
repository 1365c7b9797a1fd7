import { getHeapStatistics, setFlagsFromString } from "node:v8";

const LARGE_HEAP_BYTES = 128 * 1024 * 1024;
const CHECK_MS = 200;

/**
 * With memory to spare, V8 lets the heap grow to four times what is live before it collects. Collecting sooner costs
 * time, so the margin is cut hard only once the heap is large.
 */
export function restrainHeap(): void {
  setFlagsFromString("--heap-growing-percent=70");
  const timer = setInterval(() => {
    if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
    setFlagsFromString("--heap-growing-percent=20");
    clearInterval(timer);
  }, CHECK_MS).unref();
}
