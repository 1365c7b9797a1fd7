import { cpus, totalmem } from "node:os";

const COLUMNS = ["Shape", "Run", "Time", "Objects", "Peak memory", "Requests per object", "Ratio"];
const printCells = (cells) => console.log(`| ${cells.join(" | ")} |`);

export function printHead() {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`Node ${process.version}, ${cpus().length} cores (${cpus()[0].model}), ${memory}\n`);
  printCells(COLUMNS);
  printCells(COLUMNS.map(() => "---"));
}

export function printRow(shape, what, { seconds, megabytes, requests }, objects, ...ratios) {
  printCells([
    shape,
    what,
    `${seconds.toFixed(2)} s`,
    objects ? `${Math.round(objects / seconds)}/s` : "",
    megabytes ? `${Math.round(megabytes)} MB` : "",
    requests ? (requests / objects).toFixed(3) : "",
    ratios.filter(Boolean).join(", "),
  ]);
}

/** Nothing, where a side was not measured. */
export const times = (slow, fast, words) => slow && fast && `${(slow.seconds / fast.seconds).toFixed(2)} × ${words}`;
