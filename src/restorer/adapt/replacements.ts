import { sameJson } from "../../json/json.js";
import { formatPath, getAt } from "../../json/path.js";
import { findPaths } from "../../json/path-pattern.js";
import { shellWord } from "../../model/words.js";
import { matcherOf, rulesFor } from "../../resourceset/selector.js";
import { type Adaptation, isWritten, wanted } from "./adaptation.js";

/** Where the target needs its own value and the restored objects need the archived one, only the user can choose. */
export function refuseReplacements(adaptation: Adaptation): void {
  const { items, rules, target } = adaptation;
  for (const item of wanted(adaptation)) {
    if (!isWritten(item) || item.isNamed || !target.has(item.id)) continue;
    if (!rules.neverReplace.some(({ match }) => matcherOf(match).coversType(item.type))) continue;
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
