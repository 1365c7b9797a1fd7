import { KubestowError } from "../model/errors.js";
import { EXIT } from "./exit-codes.js";

/** Kubernetes gives a pod 30 seconds by default. */
const CLEAN_UP_MS = 25_000;

/** Turns the first signal into an abort, so that the operation cleans up. A second one ends the process at once. */
export class Interruption {
  exitCode: number | undefined;
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;

  listen(): AbortSignal {
    for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
      process.on(name, () => {
        if (this.exitCode !== undefined) process.exit(this.exitCode);
        this.exitCode = EXIT[name];
        this.#controller.abort(new KubestowError("interrupted", `interrupted by ${name}`));
        setTimeout(() => process.exit(this.exitCode), CLEAN_UP_MS).unref();
      });
    }
    return this.signal;
  }

  /** Whatever an aborted operation throws, this is the cause. */
  get reason(): unknown {
    return this.signal.reason;
  }
}
