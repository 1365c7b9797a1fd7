import { getAt, textAt } from "../json/path.js";
import { formatId } from "../model/id.js";
import type { KubeObject } from "../model/object.js";
import { CONTENTS, SNAPSHOT_CLASSES, SNAPSHOTS } from "../model/own-snapshots.js";
import { isDefaultClass } from "./classes.js";
import { annotation, type KindRule, keptFromTarget, leftToTarget, retained } from "./rule.js";
import { withoutTaskFinalizers } from "./volumes.js";

const SOURCE = ["spec", "source"];
const SNAPSHOT_REF = ["spec", "volumeSnapshotRef"];
const POLICY = ["spec", "deletionPolicy"];
const OLD_SNAPSHOT = "it is bound to the snapshot that exists, and asks for no new one";

const markOf = (state: string) => annotation(`snapshot.storage.kubernetes.io/volumesnapshot-${state}`);

function contentNameOf(snapshot: unknown): string | undefined {
  return (
    textAt(snapshot, "status", "boundVolumeSnapshotContentName") ||
    textAt(snapshot, ...SOURCE, "volumeSnapshotContentName")
  );
}

export function contentIdOf(snapshot: unknown): string | undefined {
  const name = contentNameOf(snapshot);
  return name ? formatId({ resource: CONTENTS, name }) : undefined;
}

export function snapshotIdOf(content: unknown): string | undefined {
  const namespace = textAt(content, ...SNAPSHOT_REF, "namespace");
  const name = textAt(content, ...SNAPSHOT_REF, "name");
  return name ? formatId({ resource: SNAPSHOTS, namespace, name }) : undefined;
}

export function snapshotHandleOf(content: unknown): string | undefined {
  return textAt(content, "status", "snapshotHandle") || textAt(content, ...SOURCE, "snapshotHandle");
}

export function isReadyToUse(snapshot: unknown): boolean {
  return getAt(snapshot, ["status", "readyToUse"]) === true;
}

/** The names of a driver's classes that are first in line: the `preferred` one, else its defaults, else all. */
export function snapshotClassesFor(driver: string, classes: readonly KubeObject[], preferred?: string): string[] {
  const own = classes.filter((one) => one.driver === driver);
  const named = own.filter(({ metadata }) => metadata.name === preferred);
  const defaults = own.filter((one) => isDefaultClass(SNAPSHOT_CLASSES, one));
  return ([named, defaults].find((some) => some.length > 0) ?? own).map(({ metadata }) => metadata.name);
}

/** The sidecar has asked the driver for this content's snapshot, and has yet to note the answer. */
export function isBeingCreated(content: unknown): boolean {
  return Boolean(getAt(content, markOf("being-created")));
}

/** The driver has cut the snapshot, or has yet to answer. An earlier error stays in the status until it is ready. */
export function isUnderWay(content: unknown): boolean {
  return Boolean(textAt(content, "status", "snapshotHandle")) || isBeingCreated(content);
}

const MIN_PATIENCE_MS = 30_000;

/** The controller tries again after an error in a snapshot's status, so only one that lasts is a failure. */
export class ErrorWatch {
  readonly #errors = new Map<string, { message: string; since: number }>();
  readonly #patienceMs: number;

  constructor(timeoutMs: number) {
    this.#patienceMs = Math.max(MIN_PATIENCE_MS, timeoutMs / 20);
  }

  hasLasted(key: string, snapshot: unknown, now: number): boolean {
    const message = textAt(snapshot, "status", "error", "message");
    const since = this.#errors.get(key)?.since ?? now;
    if (message) this.#errors.set(key, { message, since });
    else this.#errors.delete(key);
    return Boolean(message) && now - since >= this.#patienceMs;
  }

  messageOf(key: string): string | undefined {
    return this.#errors.get(key)?.message;
  }
}

export const volumeSnapshot: KindRule = {
  resources: [SNAPSHOTS],
  overrides(snapshot, live) {
    const always = withoutTaskFinalizers(snapshot, live);
    if (live) return [...always, ...keptFromTarget(live, "the target has bound it", [SOURCE])];
    const value = { volumeSnapshotContentName: contentNameOf(snapshot) };
    return [...always, { path: SOURCE, value, why: OLD_SNAPSHOT }];
  },
};

export const volumeSnapshotContent: KindRule = {
  resources: [CONTENTS],
  disk: { policy: POLICY },
  overrides(content, live) {
    const marks = ["being-deleted", "being-created"].map(markOf);
    const always = [...retained(content, live, POLICY), ...leftToTarget(live, "its controller sets it", marks)];
    if (live) return [...always, ...keptFromTarget(live, "the target has bound it", [SOURCE, SNAPSHOT_REF])];
    const ofOldSnapshot = ["uid", "resourceVersion"].map((key) => [...SNAPSHOT_REF, key]);
    return [
      ...always,
      { path: SOURCE, value: { snapshotHandle: snapshotHandleOf(content) }, why: OLD_SNAPSHOT },
      ...leftToTarget(undefined, "the snapshot and its content bind anew, by name", ofOldSnapshot),
    ];
  },
};
