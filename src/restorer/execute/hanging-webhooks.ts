import { Failure } from "../failure.js";
import type { Step } from "../plan/step.js";

const MAX_SLOW_FAILURES = 4;
const SLOW_MS = 2000;

/** A webhook that hangs costs its whole timeout on every object, so one pass asks it only a few times. */
export class HangingWebhooks {
  readonly #byPlace = new Map<string, Failure[]>();

  get wereMet(): boolean {
    return this.#byPlace.size > 0;
  }

  /** Runs `write`, or fails as its neighbours of the same kind and namespace did. */
  async unlessHopeless({ item }: Step, write: () => Promise<void>): Promise<void> {
    const place = `${item.resource}/${item.namespace}`;
    const earlier = () => this.#byPlace.get(place) ?? [];
    if (earlier().length >= MAX_SLOW_FAILURES) throw earlier()[0];
    const startedAt = performance.now();
    try {
      await write();
    } catch (error) {
      // A slow denial is about its own object, and says nothing of the next.
      const isOutage = error instanceof Failure && error.webhook?.denied === false;
      if (isOutage && performance.now() - startedAt > SLOW_MS) this.#byPlace.set(place, [...earlier(), error]);
      throw error;
    }
  }
}
