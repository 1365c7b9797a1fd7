import { append } from "../../model/collections.js";
import { Failure } from "../failure.js";
import type { Step } from "../plan/step.js";

const MAX_SLOW_FAILURES = 4;
const SLOW_MS = 2000;

/** A webhook that hangs costs its whole timeout on every object, so one pass asks it only a few times. */
export class HangingWebhooks {
  /** By kind and namespace, and by the webhook's name. */
  readonly #slowFailures = new Map<string, Failure[]>();

  constructor(private readonly onFound: (failure: Failure) => void) {}

  get wereMet(): boolean {
    return this.#slowFailures.size > 0;
  }

  /**
   * Runs `write`, or fails as its neighbours of the same kind and namespace did. Elsewhere the webhook may not apply,
   * unless the step's `last` failure shows that it does.
   */
  async unlessHopeless({ item }: Step, last: Failure | undefined, write: () => Promise<void>): Promise<void> {
    const place = `${item.resource}/${item.namespace}`;
    const lastSilent = silentWebhook(last);
    if (lastSilent && this.#isHopeless(lastSilent)) throw last;
    if (this.#isHopeless(place)) throw this.#slowFailures.get(place)?.[0];
    const startedAt = performance.now();
    try {
      await write();
    } catch (error) {
      const silent = silentWebhook(error);
      if (silent && performance.now() - startedAt > SLOW_MS) {
        if (!this.#slowFailures.has(silent)) this.onFound(error as Failure);
        for (const key of [place, silent]) append(this.#slowFailures, key, error as Failure);
      }
      throw error;
    }
  }

  #isHopeless(key: string): boolean {
    return (this.#slowFailures.get(key)?.length ?? 0) >= MAX_SLOW_FAILURES;
  }
}

/** A slow denial is about its own object, and says nothing of the next. */
function silentWebhook(error: unknown): string | undefined {
  return error instanceof Failure && error.webhook?.denied === false ? error.webhook.name : undefined;
}
