import type { Listener, OperationEvent } from "../../model/events.js";
import { planLines } from "./plan.js";
import { Progress } from "./progress.js";
import { jsonText, type Line, withoutPrivateKeys, writeLines } from "./terminal.js";

/** Everything that goes to stderr. */
export interface Log {
  event: Listener;
  finish(result: string): void;
  error(error: { code: string; message: string; hint: string }): void;
}

const WARNINGS_PER_CODE = 20;

export function createLog(asJson: boolean): Log {
  return asJson ? new JsonLog() : new TextLog();
}

class TextLog implements Log {
  readonly #progress = new Progress();
  readonly #warnings = new Map<string, number>();

  event(event: OperationEvent): void {
    if (event.type === "phase") this.#progress.start(event.name, event.total);
    else if (event.type === "progress") this.#progress.update(event.done);
    else if (event.type === "note") this.#say([event.message]);
    else if (event.type === "plan") this.#end(planLines(event.plan, false));
    else if (event.type === "warning") {
      const { code, message } = event.warning;
      const seen = (this.#warnings.get(code) ?? 0) + 1;
      this.#warnings.set(code, seen);
      if (seen <= WARNINGS_PER_CODE) this.#say([{ text: `warning: ${message} [${code}]`, tone: "yellow" }]);
    }
  }

  finish(): void {
    const cut = [...this.#warnings].filter(([, seen]) => seen > WARNINGS_PER_CODE);
    this.#end(
      cut.map(([code, seen]) => `and ${seen - WARNINGS_PER_CODE} more warnings of [${code}]; -o json lists all`),
    );
  }

  error({ message, hint }: { message: string; hint: string }): void {
    this.finish();
    this.#end([{ text: `error: ${withoutPrivateKeys(message)}`, tone: "red" }, ...(hint ? [`hint: ${hint}`] : [])]);
  }

  #say(lines: Iterable<Line>): void {
    this.#progress.clearLine();
    writeLines(process.stderr, lines);
  }

  #end(lines: Iterable<Line>): void {
    this.#progress.stop();
    writeLines(process.stderr, lines);
  }
}

class JsonLog implements Log {
  event(event: OperationEvent): void {
    if (event.type === "phase") this.#write("info", event.name, { total: event.total });
    else if (event.type === "note") this.#write("info", event.message);
    else if (event.type === "plan") this.#write("info", "plan", { plan: event.plan });
    else if (event.type === "warning") this.#write("warning", event.warning.message, event.warning);
    else if (event.type === "object" && ["failed", "blocked"].includes(event.result.outcome)) {
      this.#write("error", `${event.result.id}: ${event.result.reason}`, event.result);
    }
  }

  finish(result: string): void {
    this.#write("info", "finished", { result });
  }

  error(error: { message: string }): void {
    this.#write("error", error.message, { result: "failed", error });
  }

  #write(level: string, message: string, more: object = {}): void {
    process.stderr.write(jsonText({ time: new Date().toISOString(), level, message, ...more }, 0));
  }
}
