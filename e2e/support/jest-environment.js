import { runInContext } from "node:vm";
import { TestEnvironment } from "jest-environment-node";

const BUILTINS =
  "Array, BigInt, Boolean, Buffer, JSON, Map, Math, Number, Object, Promise, Reflect, Set, String, Symbol";

/** Under jest each read of a global goes through a proxy. A variable of the same name is found first, and is fast. */
export default class extends TestEnvironment {
  constructor(config, context) {
    super(config, context);
    runInContext(`const { ${BUILTINS} } = globalThis;`, this.context);
  }
}
