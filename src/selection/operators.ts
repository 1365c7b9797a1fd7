import type { KubeObject } from "../model/object.js";
import type { Member } from "./graph.js";

export class Operators {
  add(_member: Member, _object: KubeObject): void {}
  byKind(): Map<string, string[]> {
    return new Map();
  }
}
