import { API_SERVICES, CRDS } from "../model/id.js";
import { BINDINGS } from "./operators.js";

/** The kinds that an object outside their namespace can exist for. */
export const SERVED_KINDS = ["serviceaccounts", "services"];

/** The kinds of such objects, and the roles that tell whose a CRD is. A backup of a namespace lists these everywhere. */
export const SERVING_KINDS = [
  ...BINDINGS,
  "clusterroles.rbac.authorization.k8s.io",
  "validatingwebhookconfigurations.admissionregistration.k8s.io",
  "mutatingwebhookconfigurations.admissionregistration.k8s.io",
  "flowschemas.flowcontrol.apiserver.k8s.io",
  API_SERVICES,
  CRDS,
];
