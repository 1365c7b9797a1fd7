#!/usr/bin/env node
import { restrainHeap } from "./heap.js";
import { runCli } from "./program.js";

restrainHeap();

// `kubestow ... | head` closes the pipe, which is no failure of ours.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") process.exit(1);
  });
}

// A run that never comes to its end must not look like a success.
process.exitCode = 1;
void runCli(process.argv.slice(2)).then(async (code) => {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  // After a failure, requests may still be waiting for a server that does not answer.
  process.exit(code);
});
