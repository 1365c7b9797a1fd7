const MIB = 1024 * 1024;

/** What kubestow refuses to read. docs/limits.md gives the reasons. */
export const LIMITS = {
  objectBytes: 32 * MIB,
  nesting: 10_000,
  objects: 2_000_000,
  unpackedBytes: 64 * 1024 * MIB,
  /** The manifest and the summary. */
  indexBytes: 64 * MIB,
  /** Sets, rules, variables and key files. */
  userFileBytes: MIB,
} as const;
