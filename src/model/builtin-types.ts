import { joinResource, splitResource } from "./id.js";
import type { ResourceType } from "./resource-type.js";

// Per group, "Kind" or "Kind:short name"; a leading * marks a cluster-scoped kind.
const KINDS: Record<string, string> = {
  "": `*ComponentStatus:cs ConfigMap:cm Endpoints:ep Event:ev LimitRange:limits *Namespace:ns *Node:no
    PersistentVolumeClaim:pvc *PersistentVolume:pv Pod:po PodTemplate ReplicationController:rc ResourceQuota:quota
    Secret ServiceAccount:sa Service:svc`,
  "admissionregistration.k8s.io": `*MutatingAdmissionPolicy *MutatingAdmissionPolicyBinding
    *MutatingWebhookConfiguration *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding
    *ValidatingWebhookConfiguration`,
  "apiextensions.k8s.io": "*CustomResourceDefinition:crd:crds",
  "apiregistration.k8s.io": "*APIService",
  apps: "ControllerRevision DaemonSet:ds Deployment:deploy ReplicaSet:rs StatefulSet:sts",
  autoscaling: "HorizontalPodAutoscaler:hpa",
  batch: "CronJob:cj Job",
  "certificates.k8s.io": "*CertificateSigningRequest:csr *ClusterTrustBundle PodCertificateRequest",
  "coordination.k8s.io": "Lease LeaseCandidate",
  "discovery.k8s.io": "EndpointSlice",
  "events.k8s.io": "Event:ev",
  "flowcontrol.apiserver.k8s.io": "*FlowSchema *PriorityLevelConfiguration",
  "internal.apiserver.k8s.io": "*StorageVersion",
  "networking.k8s.io": "*IngressClass Ingress:ing *IPAddress:ip NetworkPolicy:netpol *ServiceCIDR",
  "node.k8s.io": "*RuntimeClass",
  policy: "PodDisruptionBudget:pdb",
  "rbac.authorization.k8s.io": "*ClusterRole *ClusterRoleBinding Role RoleBinding",
  "resource.k8s.io": "*DeviceClass ResourceClaim ResourceClaimTemplate *ResourceSlice",
  "scheduling.k8s.io": "*PriorityClass:pc",
  "storage.k8s.io": `*CSIDriver *CSINode CSIStorageCapacity *StorageClass:sc *VolumeAttachment
    *VolumeAttributesClass:vac`,
};

/** Kubernetes' own kinds, for work without a cluster to ask. */
export const BUILTIN_TYPES: readonly ResourceType[] = Object.entries(KINDS).flatMap(([group, kinds]) =>
  kinds.split(/\s+/).map((entry) => {
    const [kind = "", ...aliases] = entry.replace("*", "").split(":");
    return { resource: joinResource(guessPlural(kind), group), kind, namespaced: !entry.startsWith("*"), aliases };
  }),
);

/** The plural that Kubernetes' conventions give a kind. A CRD may choose another. */
export function guessPlural(kind: string): string {
  const word = kind.toLowerCase();
  if (word === "endpoints") return word;
  if (/(?:s|x|ch|sh)$/.test(word)) return `${word}es`;
  return /[^aeiou]y$/.test(word) ? `${word.slice(0, -1)}ies` : `${word}s`;
}

/** Whether the API server itself serves this resource, with no CRD and no aggregated server. */
export function isBuiltin(resource: string): boolean {
  return Object.hasOwn(KINDS, splitResource(resource).group);
}
