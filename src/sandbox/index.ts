export { type ControlPlane, startControlPlane } from "./control-plane.js";
export { findPrograms, type Programs } from "./programs.js";
export { DEFAULT_VERSION, minorOf } from "./versions.js";
