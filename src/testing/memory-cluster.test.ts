import { describeClusterContract } from "./contract.fixture.js";
import { ControlPlane } from "./control-plane.js";

let names = 0;

describeClusterContract(
  async () => new ControlPlane().connect(),
  (prefix) => `${prefix}-${++names}`,
);
