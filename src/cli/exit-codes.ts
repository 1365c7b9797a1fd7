import { UsageError } from "../model/errors.js";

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
