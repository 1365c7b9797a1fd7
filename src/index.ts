// The public library; docs/library.md describes it. Whatever is exported here keeps working in every later release.
export { KubestowError, UsageError } from "./model/errors.js";
export type { ObjectResult, OperationEvent, Outcome, PlanReport, Warning } from "./model/events.js";
export { type BackupOptions, type BackupReport, backup } from "./operations/backup.js";
export { type KeygenOptions, type KeygenReport, keygen } from "./operations/keygen.js";
export { type RestoreOptions, type RestoreReport, restore } from "./operations/restore.js";
