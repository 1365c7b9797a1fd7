import { readFileSync } from "node:fs";
import Sequencer from "@jest/test-sequencer";

const ownPlanes = ({ path }) => readFileSync(path, "utf8").match(/fresh(?:Cluster|Pair)\(/g)?.length ?? 0;

/** Files that start control planes take longest, so they go first, and the run ends with no worker idle. */
export default class extends Sequencer {
  sort(tests) {
    return super.sort(tests).toSorted((a, b) => ownPlanes(b) - ownPlanes(a));
  }
}
