// The public library; docs/library.md describes it. Whatever is exported here keeps working in every later release.
export type { Code } from "./model/codes.js";
export { KubestowError, UsageError } from "./model/errors.js";
export type { ObjectResult, OperationEvent, Outcome, PlanReport, Warning } from "./model/events.js";
export type { LeftBehind, Undo } from "./model/left-behind.js";
export { type BackupOptions, type BackupReport, backup } from "./operations/backup.js";
export { type DiffOptions, type DiffReport, diff } from "./operations/diff.js";
export { type ForgetOptions, type ForgetReport, forget } from "./operations/forget.js";
export { type InspectOptions, type InspectReport, inspect, type VerifyReport, verify } from "./operations/inspect.js";
export { type KeygenOptions, type KeygenReport, keygen } from "./operations/keygen.js";
export { type ListOptions, type ListReport, list } from "./operations/list.js";
export { type MigrateOptions, type MigrateReport, migrate } from "./operations/migrate.js";
export { type PreserveOptions, type PreserveReport, preserve } from "./operations/preserve.js";
export { type RehearseOptions, type RehearseReport, rehearse } from "./operations/rehearse.js";
export { type ReleaseOptions, type ReleaseReport, release } from "./operations/release.js";
export { type RestoreOptions, restore } from "./operations/restore.js";
export type { RestoreReport } from "./restorer/report.js";
