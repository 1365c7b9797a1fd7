import { contentOf } from "../../compare/content.js";
import { differences } from "../../compare/differences.js";
import { isServerSpelling } from "../../compare/same-object.js";
import type { Change, Journal } from "../../model/events.js";
import { isEmpty, type JsonMap, sameJson } from "../../model/json.js";
import type { KubeObject } from "../../model/object.js";
import { formatPath, getAt, type Path, startsWith } from "../../model/path.js";
import { some } from "../../model/words.js";
import type { Override } from "../kinds/rule.js";

export function reportDropped(id: string, paths: readonly Path[], journal: Journal): void {
  if (paths.length === 0) return;
  journal.gap(
    "field-dropped",
    `${id} loses ${some(paths.map(formatPath).sort(), 10)}, which the target does not keep`,
    id,
  );
}

/** The overrides that made a difference. */
export function changesBy(overrides: readonly Override[], wanted: KubeObject): Change[] {
  const effective = overrides.filter(({ path, value }) => !sameJson(getAt(wanted, path), value));
  return effective.map(({ path, why }) => ({ path: formatPath(path), why }));
}

/** Compares the server's answer with what was sent: admission and older servers change objects without a word. */
export function checkStored(
  id: string,
  sent: JsonMap,
  stored: KubeObject,
  overrides: readonly Override[],
  journal: Journal,
): Change[] {
  const kept = { ...(sent.metadata ? contentOf(stored) : {}), ...(sent.status ? { status: stored.status } : {}) };
  const found = differences(sent, kept).filter(
    (one) =>
      !isServerSpelling(one, stored) &&
      !(isEmpty(one.from) && isEmpty(one.to)) &&
      !overrides.some(({ path }) => startsWith(one.path, path)),
  );
  // The server leaves out false, 0 and "" in most fields of its own kinds.
  const dropped = found.filter(({ from, to }) => from && to === undefined);
  const altered = found.filter(({ from, to }) => from !== undefined && to !== undefined);
  reportDropped(
    id,
    dropped.map(({ path }) => path),
    journal,
  );
  if (altered.length > 0) {
    journal.warn(
      "altered-by-target",
      `the target changed ${id} at ${some(
        altered.map(({ path }) => formatPath(path)),
        10,
      )}`,
      id,
    );
  }
  return found.map(({ path, from, to }) => ({
    path: formatPath(path),
    why: `the target ${from === undefined ? "added" : to === undefined ? "dropped" : "changed"} it`,
  }));
}
