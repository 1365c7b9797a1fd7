import { setTimeout as sleep } from "node:timers/promises";

/** Requests already in flight when the server pushes back would all report the same overload. */
const QUIET_MS = 500;

/** Caps the requests in flight and per second. The cap halves when the server says 429, and creeps back. */
export class Throttle {
  #window: number;
  #inFlight = 0;
  #backedOffAt = Number.NEGATIVE_INFINITY;
  #nextStart = 0;
  readonly #waiting: (() => void)[] = [];

  constructor(
    readonly concurrency: number,
    readonly qps?: number,
  ) {
    this.#window = concurrency;
  }

  get window(): number {
    return Math.floor(this.#window);
  }

  async run<T>(request: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.#inFlight < this.window && this.#waiting.length === 0) this.#inFlight++;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      if (this.qps) await this.#pace(this.qps, signal);
      return await request();
    } finally {
      this.#inFlight--;
      this.#admit();
    }
  }

  backOff(): void {
    if (performance.now() - this.#backedOffAt < QUIET_MS) return;
    this.#backedOffAt = performance.now();
    this.#window = Math.max(1, this.#window / 2);
  }

  recover(): void {
    this.#window = Math.min(this.concurrency, this.#window + 1 / this.#window);
    this.#admit();
  }

  #admit(): void {
    while (this.#inFlight < this.window && this.#waiting.length > 0) {
      this.#inFlight++;
      this.#waiting.shift()?.();
    }
  }

  async #pace(qps: number, signal: AbortSignal | undefined): Promise<void> {
    signal?.throwIfAborted();
    const now = performance.now();
    const start = Math.max(now, this.#nextStart);
    this.#nextStart = start + 1000 / qps;
    if (start > now) await sleep(start - now, undefined, { signal });
  }
}
