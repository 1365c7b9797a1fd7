const START = Date.UTC(2026, 0, 1);

/** Virtual time: it moves only when somebody pauses. */
export class Clock {
  now = 0;
  readonly #waiting = new Set<{ until: number; wake(): void }>();

  /** In the API's form, which has whole seconds. */
  get timestamp(): string {
    return `${new Date(START + this.now).toISOString().slice(0, 19)}Z`;
  }

  /** Moves the clock on. Pauses that begin together overlap. */
  async advance(ms: number): Promise<void> {
    const until = this.now + ms;
    await Promise.resolve();
    this.now = Math.max(this.now, until);
    for (const waiter of [...this.#waiting]) if (waiter.until <= this.now) waiter.wake();
  }

  /** Ends when others have moved the clock on, or the signal aborts. */
  wait(ms: number, signal: AbortSignal | undefined): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        this.#waiting.delete(waiter);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const waiter = { until: this.now + ms, wake };
      this.#waiting.add(waiter);
      signal?.addEventListener("abort", wake);
    });
  }
}
