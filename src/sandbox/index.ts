export { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.js";
export { type FindOptions, findPrograms, type Programs } from "./programs.js";
export { DEFAULT_VERSION, VERSIONS } from "./versions.js";
