import { redact } from "../compare/masking.js";
import { type ApiError, hasStatus } from "./cluster.js";
import type { KubeObject } from "./object.js";

/** Why one object could not be written. */
export class Failure extends Error {
  /** The next attempt will send something else. */
  hasFallback = false;
  /** The aggregated server of its kind is down. */
  lacksServer = false;

  constructor(
    reason: string,
    /** Time alone may mend it. */
    readonly isPassing: boolean,
    /** The webhook that denied it, or that did not answer. */
    readonly webhook?: { name: string; denied: boolean },
  ) {
    super(reason);
  }
}

const MAX_REASON_LENGTH = 1000;
const PASSING =
  /is being terminated|status unknown for quota|serviceaccount .* not found|definition is terminating|cannot find RESTMapping/;

/** A refusal in the report's words, without a Secret's values. Any other error ends the run, and is thrown on. */
export function failureOf(error: unknown, ...objects: (KubeObject | undefined)[]): Failure {
  if (error instanceof Failure) return error;
  if (!hasStatus(error)) throw error;
  const message = shortened(redact(wording(error, objects[0]), ...objects));

  const denial = /admission webhook "([^"]+)" denied the request:? ?(.*)/s.exec(message);
  if (denial)
    return new Failure(`the webhook ${denial[1]} denied it: ${denial[2]}`, false, {
      name: denial[1] ?? "",
      denied: true,
    });
  const outage = /failed calling webhook "([^"]+)": (?:failed to call webhook: )?(.*)/s.exec(message);
  if (outage)
    return new Failure(`the webhook ${outage[1]} does not answer: ${outage[2]}`, true, {
      name: outage[1] ?? "",
      denied: false,
    });
  if (/conversion webhook/.test(message))
    return new Failure(`its conversion webhook does not answer: ${message}`, true);
  if (/^the server for \S+ does not answer/.test(message))
    return Object.assign(new Failure(message, true), { lacksServer: true });
  const isBusy =
    [404, 409, 429].includes(error.status) || (error.status >= 500 && !/too large|larger than max/.test(message));
  return new Failure(message, isBusy || PASSING.test(message));
}

/** The server quotes the values that it refuses, whole objects among them. */
function wording(error: ApiError, object: KubeObject | undefined): string {
  const causes = (error.body.details?.causes ?? []).filter(({ field }) => field);
  if (error.status !== 422 || causes.length === 0) return error.message;
  const quotesTooMuch = (text: string) => object?.kind === "Secret" || text.length > 200;
  const withoutValue = (text: string) => text.replace(/^Invalid value: (?:"(?:[^"\\]|\\.)*"|.*[}\]]): /s, "");
  return causes
    .map(({ field, message = "" }) => `${field}: ${quotesTooMuch(message) ? withoutValue(message) : message}`)
    .join("; ");
}

function shortened(text: string): string {
  return text.length > MAX_REASON_LENGTH ? `${text.slice(0, MAX_REASON_LENGTH)}...` : text;
}
