import { codeOf, KubestowError, messageOf } from "../../model/errors.js";
import type { Listener, ObjectResult, OperationEvent, Warning } from "../../model/events.js";
import type { LeftBehind } from "../../model/left-behind.js";
import { Places } from "../../model/places.js";
import type { KeyQuestion, Report } from "../../model/report.js";
import { createLog, type Log } from "../render/log.js";
import { leftBehindLines, placeLine } from "../render/summary.js";
import { jsonText, type Line, writeLines } from "../render/terminal.js";
import { EXIT, exitCodeOf } from "./exit-codes.js";
import { Interruption } from "./interruption.js";

/** What the CLI adds to the options of every operation. */
export interface Wiring {
  onEvent: Listener;
  signal: AbortSignal;
  ask(question: KeyQuestion): Promise<string | undefined>;
}

/** For an operation that runs until it is signalled. */
export interface Lasting {
  /** How long it may take to end. */
  cleanUpMs: number;
  /** How many of the latest warnings the report of a failure has. */
  keptWarnings: number;
}

/** One run of the CLI: its output, its signals and its exit code. */
export class Session {
  exitCode: number = EXIT.complete;
  /** An error may name a flag that the user did not type. */
  notesOnFailure: string[] = [];
  #isJson: boolean;
  readonly #log: Log;
  readonly #interruption = new Interruption();
  readonly #heard = { warnings: [] as Warning[], objects: [] as ObjectResult[], left: {} as LeftBehind };
  readonly #places = new Places();
  #hasReported = false;
  /** While a question is on the terminal, the events that wait to be logged. */
  #waiting: OperationEvent[] | undefined;
  #lastQuestion: Promise<unknown> = Promise.resolve();

  /** The formats are read before parsing, so that even a usage error comes in the one that was asked for. */
  constructor(args: readonly string[]) {
    const line = `\0${args.join("\0")}\0`;
    this.#isJson = /\0(?:-o[\0=]?|--output[\0=])json\0/.test(line);
    this.#log = createLog(/\0--log-format[\0=]json\0/.test(line));
  }

  /** Once the flags are parsed, they decide. */
  useOutput(format: string | undefined): void {
    this.#isJson = format === "json";
  }

  /** Runs an operation and prints its report. What it throws is for `fail`. */
  async run<R extends { result: Report["result"] | "failed" }>(
    operation: (wiring: Wiring) => Promise<R>,
    render: (report: R) => Iterable<Line>,
    lasting?: Lasting,
  ): Promise<void> {
    const onEvent: Listener = (event) => {
      if (event.type === "place" && !this.#places.add(event.place)) return;
      if (event.type === "warning") this.#heard.warnings.push(event.warning);
      if (lasting && this.#heard.warnings.length > lasting.keptWarnings) this.#heard.warnings.shift();
      if (event.type === "object") this.#heard.objects.push(event.result);
      if (event.type === "left-behind") this.#heard.left = event;
      if (this.#waiting) this.#waiting.push(event);
      else this.#log.event(event);
    };
    const signal = this.#interruption.listen(() => this.fail(this.#interruption.reason), lasting?.cleanUpMs);
    const report = await operation({ onEvent, signal, ask: (question) => this.#askInTurn(question) });
    if (this.#hasReported) throw signal.reason;
    this.#log.finish(report.result);
    this.exitCode = EXIT[report.result];
    if (this.#isJson) process.stdout.write(jsonText(this.#places.addedTo(report)));
    else writeLines(process.stdout, render(report));
    this.#hasReported = true;
  }

  #askInTurn(question: KeyQuestion): Promise<string | undefined> {
    const answer = this.#lastQuestion.then(async () => {
      const { askOnTerminal } = await import("./prompt.js");
      const waiting: OperationEvent[] = [];
      this.#waiting = waiting;
      this.#log.clearLine();
      return askOnTerminal(question, this.#interruption.signal).finally(() => {
        this.#waiting = undefined;
        for (const event of waiting) this.#log.event(event);
      });
    });
    this.#lastQuestion = Promise.allSettled([answer]);
    return answer;
  }

  /** `undefined` where there is no terminal to ask on. */
  get confirm(): (() => Promise<boolean>) | undefined {
    if (!process.stdin.isTTY || !process.stderr.isTTY) return undefined;
    return async () => {
      const { createInterface } = await import("node:readline/promises");
      // A long plan has pushed them off the screen.
      writeLines(process.stderr, this.#places.all.map(placeLine));
      // Left in line mode, the terminal itself turns Ctrl-C into a signal.
      const prompt = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
      const closed = new Promise<string>((resolve) => prompt.once("close", () => resolve("")));
      const answer = prompt.question("Go ahead? [y/N] ", { signal: this.#interruption.signal });
      return /^y(?:es)?$/i.test((await Promise.race([answer, closed]).finally(() => prompt.close())).trim());
    };
  }

  /** For an error that does not end the run. */
  logError(error: Parameters<Log["error"]>[0]): void {
    this.#log.error(error);
  }

  /** Reports the error that ended the run, and returns its exit code. */
  fail(thrown: unknown): number {
    if (this.#hasReported) return this.exitCodeFor(thrown);
    this.#hasReported = true;
    // An operation may add to an interruption what it could not clean up.
    const cause = codeOf(thrown) === "interrupted" ? thrown : (this.#interruption.reason ?? thrown);
    const hint = "this is a fault in kubestow; KUBESTOW_DEBUG=1 shows where";
    const known = cause instanceof KubestowError ? cause : new KubestowError("internal", messageOf(cause), { hint });
    const error = { code: known.code, message: known.message, hint: known.hint ?? "" };
    for (const message of this.notesOnFailure) this.#log.event({ type: "note", message });
    this.#log.error(error);
    if (process.env.KUBESTOW_DEBUG) writeLines(process.stderr, String((thrown as Error).stack).split("\n"));
    const { warnings, objects, left } = this.#heard;
    const { undo, held, heldInSource } = left;
    const latest = [...new Map(objects.map((result) => [result.id, result])).values()];
    const report = { result: "failed", error, objects: latest.length > 0 ? latest : undefined };
    if (this.#isJson)
      process.stdout.write(jsonText(this.#places.addedTo({ ...report, held, heldInSource, undo, warnings })));
    else writeLines(process.stdout, leftBehindLines(left));
    return this.exitCodeFor(thrown);
  }

  /** The exit code of a run that ends with this error. */
  exitCodeFor(thrown: unknown): number {
    return this.#interruption.exitCode ?? exitCodeOf(thrown);
  }
}
