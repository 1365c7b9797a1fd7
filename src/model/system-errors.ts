import { codeOf } from "./errors.js";

/** A path that leads to no file. */
export const NO_FILE = ["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG"];
export const NOT_ALLOWED = ["EACCES", "EPERM", "EROFS"];

/** For `.catch()`: turns errors with these codes into `undefined`. */
export function ignoringCodes(...codes: string[]): (error: unknown) => undefined {
  return (error) => {
    if (codes.includes(codeOf(error) ?? "")) return undefined;
    throw error;
  };
}
