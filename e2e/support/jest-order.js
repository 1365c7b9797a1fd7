import { readFileSync } from "node:fs";
import Sequencer from "@jest/test-sequencer";

/** Control planes, other projects' CRDs, builds and the product's longest waits are what takes time. */
const COSTLY = /fresh(?:Cluster|Pair)\(|loadCrds\(|buildImage\(|buildCommit\)|gitUrl\(|restartApiServer\(/g;

function cost({ path }) {
  if (/src\/testing\/model[^/]*[/.]/.test(path)) return Number.MAX_SAFE_INTEGER;
  return readFileSync(path, "utf8").match(COSTLY)?.length ?? 0;
}

/** The longest files go first, so that the run ends with no worker idle. */
export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => cost(b) - cost(a));
  }
}
