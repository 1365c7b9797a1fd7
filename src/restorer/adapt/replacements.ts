import type { ObjectTest } from "../../collector/live-objects.js";
import { sameJson } from "../../json/json.js";
import { formatPath, getAt } from "../../json/path.js";
import { findPaths } from "../../json/path-pattern.js";
import { shellWord } from "../../model/words.js";
import type { RestoreRules } from "../../resourceset/restore-schema.js";
import { matcherOf, rulesFor } from "../../resourceset/selector.js";
import type { Selector } from "../../resourceset/selector-schema.js";
import type { Items } from "../prepare/item.js";
import { type Adaptation, isWritten, wanted } from "./adaptation.js";

/** For the survey, which marks the target's objects that `refuseReplacements` has to read. */
export function neverReplaceTest(items: Items, rules: RestoreRules): ObjectTest {
  // The survey sees large numbers rounded, so it cannot answer for a field selector.
  const undecided = rules.neverReplace.flatMap(({ match }) => (hasFields(match) ? matcherOf(match) : []));
  return (id, live) => {
    const type = items.byId.get(id)?.type;
    if (!type) return false;
    return undecided.some((one) => one.coversType(type)) || rulesFor(rules.neverReplace, type, live).length > 0;
  };
}

function hasFields({ fields, except = [] }: Selector): boolean {
  return Boolean(fields) || except.some(hasFields);
}

/** Where the target needs its own value and the restored objects need the archived one, only the user can choose. */
export function refuseReplacements(adaptation: Adaptation): void {
  const { items, rules, target } = adaptation;
  for (const item of wanted(adaptation)) {
    if (!isWritten(item) || item.isNamed || !target.has(item.id)) continue;
    // A held one did not show the survey its true values.
    if (!target.live.marked.has(item.id) && !target.holds.has(item.id)) continue;
    const live = target.read(item.id);
    if (!live) continue;
    for (const { paths, why = "A neverReplace rule matches it" } of rulesFor(rules.neverReplace, item.type, live)) {
      const archived = items.read(item);
      const other = findPaths(live, paths).find((path) => !sameJson(getAt(live, path), getAt(archived, path)));
      if (!other) continue;
      const next = `To replace it all the same, restore it with --id ${shellWord(item.id)}`;
      items.revise(item, { refusal: `the target's has another ${formatPath(other)}. ${why}. ${next}` });
    }
  }
}
