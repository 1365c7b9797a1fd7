import { dirname } from "node:path";
import { FILES } from "./files.js";

// Unix sockets in the private folder, so no other user can reach etcd. It wants their names shaped as host:port.
const ETCD_CLIENT = "unix://localhost:2379";
const ETCD_PEER = "unix://localhost:2380";

/** They talk only to the API server. An allow-list, because volume and cloud controllers dial what objects name. */
const ISOLATED_CONTROLLERS = [
  "clusterrole-aggregation-controller",
  "garbage-collector-controller",
  "namespace-controller",
  "persistentvolume-protection-controller",
  "persistentvolumeclaim-protection-controller",
  "resourcequota-controller",
  "root-ca-certificate-publisher-controller",
  "serviceaccount-controller",
  "serviceaccount-token-controller",
];

export function etcdFlags(quotaBytes: number): string[] {
  return [
    "--name=sandbox",
    "--data-dir=etcd",
    `--listen-client-urls=${ETCD_CLIENT}`,
    `--advertise-client-urls=${ETCD_CLIENT}`,
    `--listen-peer-urls=${ETCD_PEER}`,
    `--initial-advertise-peer-urls=${ETCD_PEER}`,
    `--initial-cluster=sandbox=${ETCD_PEER}`,
    `--quota-backend-bytes=${quotaBytes}`,
    "--enable-grpc-gateway=false",
    "--unsafe-no-fsync",
  ];
}

export function apiServerFlags(port: number, serviceCidr: string, isolated: boolean): string[] {
  const isolation = [
    `--egress-selector-config-file=${FILES.egress}`,
    // They could only fail, and one that fails closed would block every write.
    "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
  ];
  return [
    `--etcd-servers=${ETCD_CLIENT}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    `--secure-port=${port}`,
    `--cert-dir=${dirname(FILES.ca)}`,
    "--endpoint-reconciler-type=none",
    // A Service without endpoints then fails at once; otherwise its cluster IP is dialled.
    "--enable-aggregator-routing",
    `--token-auth-file=${FILES.tokens}`,
    "--anonymous-auth=false",
    "--authorization-mode=RBAC",
    // Real clusters allow it, so their workloads must be valid here.
    "--allow-privileged",
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${FILES.signingKey}`,
    `--service-account-signing-key-file=${FILES.signingKey}`,
    `--service-cluster-ip-range=${serviceCidr}`,
    ...(isolated ? isolation : []),
  ];
}

export function controllerManagerFlags(isolated: boolean): string[] {
  return [
    `--kubeconfig=${FILES.kubeconfig}`,
    "--leader-elect=false",
    "--secure-port=0",
    `--service-account-private-key-file=${FILES.signingKey}`,
    `--root-ca-file=${FILES.ca}`,
    // It creates this folder, by default under /usr.
    "--flex-volume-plugin-dir=volume-plugins",
    "--kube-api-qps=200",
    "--kube-api-burst=400",
    `--controllers=${isolated ? ISOLATED_CONTROLLERS.join(",") : "*"}`,
  ];
}
