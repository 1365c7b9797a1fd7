#!/usr/bin/env node
import { setFlagsFromString } from "node:v8";
import { runCli } from "./program.js";

// On a machine with memory to spare, V8 lets the heap grow to four times what is live before it collects.
setFlagsFromString("--heap-growing-percent=20");

// `kubestow ... | head` closes the pipe, which is no failure of ours.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") process.exit(1);
  });
}

const code = await runCli(process.argv.slice(2));
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
// After a failure, requests may still be waiting for a server that does not answer.
process.exit(code);
