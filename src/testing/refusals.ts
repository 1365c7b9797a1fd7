import { ApiError } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import type { Identity } from "../model/id.js";

export function refusal(status: number, reason: string, message: string): ApiError {
  return new ApiError(status, { reason, message });
}

export function notFound({ resource, name }: Identity): ApiError {
  const message = `${resource} "${name}" not found`;
  return new ApiError(404, { reason: "NotFound", message, details: { kind: resource } });
}

export function conflict({ resource, name }: Identity, why: string): ApiError {
  return refusal(409, "Conflict", `Operation cannot be fulfilled on ${resource} "${name}": ${why}`);
}

export function invalid({ resource, name }: Identity, field: string, why: string): ApiError {
  const message = `${resource} "${name}" is invalid: ${field}: ${why}`;
  return new ApiError(422, { reason: "Invalid", message, details: { causes: [{ field, message: why }] } });
}

export function deniedBy(webhook: string, why = "not allowed"): ApiError {
  return refusal(400, "BadRequest", `admission webhook "${webhook}" denied the request: ${why}`);
}

/** What a client gets once its retries have run out. */
export function unreachable(): KubestowError {
  return new KubestowError("cluster-unreachable", "lost the cluster: connection refused");
}
