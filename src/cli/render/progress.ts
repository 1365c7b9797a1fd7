import { createRequire } from "node:module";
import type { SingleBar } from "cli-progress";
import { count } from "../../model/words.js";
import { printable, writeLines } from "./terminal.js";

const PLAIN_INTERVAL_MS = 5000;

/** A bar on a terminal; elsewhere a line for each phase, and one now and then while it lasts. */
export class Progress {
  #bar: SingleBar | undefined;
  #phase: { name: string; total: number | undefined; toldAt: number } | undefined;

  start(name: string, total: number | undefined): void {
    this.stop();
    this.#phase = { name, total, toldAt: performance.now() };
    writeLines(process.stderr, [total === undefined ? name : `${name} ${count(total, "object")}`]);
  }

  update(done: number): void {
    if (!this.#phase) return;
    const { name, total, toldAt } = this.#phase;
    if (process.stderr.isTTY && process.env.TERM !== "dumb") {
      this.#bar ??= startBar(total);
      this.#bar.update(done);
    } else if (performance.now() - toldAt > PLAIN_INTERVAL_MS) {
      this.#phase.toldAt = performance.now();
      writeLines(process.stderr, [`${printable(name)}: ${done}${total === undefined ? "" : ` of ${total}`} objects`]);
    }
  }

  /** Makes room for a message; the next update draws the bar again below it. */
  clearLine(): void {
    this.#bar?.stop();
    this.#bar = undefined;
  }

  stop(): void {
    this.clearLine();
    this.#phase = undefined;
  }
}

function startBar(total: number | undefined): SingleBar {
  const { SingleBar, Presets } = createRequire(import.meta.url)("cli-progress") as typeof import("cli-progress");
  const format =
    total === undefined ? "{value} objects, {duration_formatted}" : "{bar} {percentage}%  {value}/{total} objects";
  const bar = new SingleBar(
    { format, stream: process.stderr, clearOnComplete: true, linewrap: true, gracefulExit: false },
    Presets.shades_classic,
  );
  bar.start(total ?? Number.MAX_SAFE_INTEGER, 0);
  return bar;
}
