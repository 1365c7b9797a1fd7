import { API_SERVICES, CRDS } from "../model/id.js";
import { BINDINGS, CLUSTER_ROLES } from "./operators.js";

/** The kinds that an object outside their namespace can exist for. */
export const SERVED_KINDS = ["serviceaccounts", "services"];

/** The kinds whose objects do nothing for an account or a Service that they do not name. */
export const NAMING_KINDS = [
  ...BINDINGS,
  "validatingwebhookconfigurations.admissionregistration.k8s.io",
  "mutatingwebhookconfigurations.admissionregistration.k8s.io",
  API_SERVICES,
];

/** All that can exist for them, and the roles that tell whose a CRD is. A backup of a namespace lists these everywhere. */
export const SERVING_KINDS = [...NAMING_KINDS, CLUSTER_ROLES, "flowschemas.flowcontrol.apiserver.k8s.io", CRDS];
