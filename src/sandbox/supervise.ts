import { spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { env } from "node:process";

// Our end of the child's stdin closes however we die, SIGKILL included. A watcher then kills its own process group.
const DIE_WITH_PARENT = 'exec 3<&0; (read _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-';

export interface Supervised {
  name: string;
  running(): boolean;
  /** The end of its output. */
  lastWords(): Promise<string>;
  /** Kills it and waits: its data is thrown away, so nothing is gained by a graceful exit. */
  stop(): Promise<void>;
}

/** Runs a shell script that is tied to this process by its stdin, and that a terminal's Ctrl-C does not reach. */
export function spawnTied(script: string, args: readonly string[], cwd: string, output: number | "ignore") {
  const child = spawn("/bin/sh", ["-c", script, "kubestow-sandbox", ...args], {
    cwd,
    // No proxy, ETCD_* or cloud variables. GOGC trades memory for speed.
    env: { PATH: env.PATH, HOME: env.HOME, GOGC: env.GOGC },
    detached: true,
    stdio: ["pipe", output, output],
  });
  let running = true;
  const ended = new Promise((resolve) => child.once("exit", resolve).once("error", resolve)).then(() => {
    running = false;
  });
  return {
    running: () => running,
    release(): Promise<void> {
      child.stdin?.destroy();
      return ended;
    },
  };
}

/** Starts a program in `folder`, logging to `<name>.log` there. It cannot outlive this process. */
export function supervise(name: string, program: string, args: readonly string[], folder: string): Supervised {
  // A file, since a pipe would stall the program whenever our event loop does.
  const log = join(folder, `${name}.log`);
  const output = openSync(log, "w", 0o600);
  const { running, release } = spawnTied(DIE_WITH_PARENT, [program, ...args], folder, output);
  closeSync(output);
  const lastWords = async () => (await readFile(log, "utf8")).trim().split("\n").slice(-3).join("\n").slice(-1000);
  return { name, running, lastWords, stop: release };
}
