import { UsageError } from "../../model/errors.js";

export const EXIT = {
  complete: 0,
  failed: 1,
  usage: 2,
  incomplete: 3,
  SIGINT: 130,
  SIGTERM: 143,
  SIGHUP: 129,
} as const;

export function exitCodeOf(error: unknown): number {
  return error instanceof UsageError ? EXIT.usage : EXIT.failed;
}

/** Does not wait for anything else: after a failure, requests may still be waiting for a server that does not answer. */
export async function exitWhenWritten(code: number, atMostMs?: number): Promise<void> {
  if (atMostMs !== undefined) setTimeout(() => process.exit(code), atMostMs);
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write("", done))));
  process.exit(code);
}
