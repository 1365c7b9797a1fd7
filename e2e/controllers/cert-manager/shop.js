// A namespace with certificates and generated passwords, and what its controllers were seen to do to them.
import { valuesOf } from "../../control/history.js";
import { watch } from "../../control/watch.js";
import { eventually, make, namespaceNamed, unique } from "../../support/index.js";
import { OUTSIDE } from "./install.js";

export const OLD_ADDRESS = "192.0.2.10";
export const CERTIFICATES = ["ca", "web", "wide"];
export const PASSWORDS = ["long", "once", "zero"];
export const LONG = { timeout: 180_000 };

const certManager = (kind, namespace, name, spec) => make("cert-manager.io/v1", kind, namespace, name, { spec });

export function certificate(namespace, name, issuerRef = { name: "self" }, more = {}) {
  const spec = { secretName: name, dnsNames: [`${name}.example.test`], privateKey: { algorithm: "ECDSA" }, issuerRef };
  return certManager("Certificate", namespace, name, { ...spec, ...more });
}

export function password(namespace, name, refresh = { refreshInterval: "1000h" }) {
  const generatorRef = { apiVersion: "generators.external-secrets.io/v1alpha1", kind: "Password", name: "random" };
  const data = { password: "{{ .password }}", host: `db.${namespace}.svc`, address: OLD_ADDRESS };
  return make("external-secrets.io/v1", "ExternalSecret", namespace, name, {
    annotations: { "meta.helm.sh/release-namespace": namespace, "example.test/address": OLD_ADDRESS },
    spec: { ...refresh, target: { template: { data } }, dataFrom: [{ sourceRef: { generatorRef } }] },
  });
}

function basics(namespace) {
  const spec = { length: 24, symbols: 0, noUpper: false, allowRepeat: true };
  return [
    namespaceNamed(namespace),
    ...["quick", "slow"].map((name) => make(`${OUTSIDE}/v1`, "Signer", namespace, name)),
    certManager("Issuer", namespace, "self", { selfSigned: {} }),
    make("generators.external-secrets.io/v1alpha1", "Password", namespace, "random", { spec }),
  ];
}

function products(namespace) {
  const fetched = {
    secretStoreRef: { name: "store" },
    data: [{ secretKey: "token", remoteRef: { key: "token" } }],
  };
  const provider = { fake: { data: [{ key: "token", value: "from the store" }] } };
  return [
    certificate(namespace, "ca", { name: "self" }, { isCA: true, commonName: "shop" }),
    certManager("Issuer", namespace, "ca", { ca: { secretName: "ca" } }),
    certificate(namespace, "web", { name: "ca" }),
    certificate(namespace, "wide", { group: OUTSIDE, kind: "Signer", name: "quick" }),
    password(namespace, "long"),
    password(namespace, "once", { refreshPolicy: "CreatedOnce" }),
    password(namespace, "zero", { refreshInterval: "0s" }),
    make("external-secrets.io/v1", "SecretStore", namespace, "store", { spec: { provider } }),
    make("external-secrets.io/v1", "ExternalSecret", namespace, "fetched", { spec: fetched }),
  ];
}

export const conditionOf = (object, type) => object?.status?.conditions?.find((one) => one.type === type);

export function awaitReady(cluster, objects) {
  return eventually(async () => {
    for (const object of objects) {
      const live = await cluster.read(object);
      const ready = conditionOf(live, "Ready");
      const isCurrent = (ready?.observedGeneration ?? live?.metadata.generation) === live?.metadata.generation;
      if (ready?.status !== "True" || !isCurrent || conditionOf(live, "Issuing")?.status === "True")
        throw new Error(`${object.kind} ${object.metadata.name} is not ready: ${JSON.stringify(live?.status)}`);
    }
  }, LONG);
}

/** A new namespace with all of it issued and generated. */
export async function openShop(cluster, namespace = unique("shop")) {
  await eventually(async () => void (await cluster.apply([...basics(namespace), ...products(namespace)])), LONG);
  await awaitReady(cluster, products(namespace));
  return namespace;
}

/** Each controller has one worker and takes its queue in order, so it has seen all that came before these. */
export async function awaitReconciled(cluster) {
  const namespace = "canaries";
  const canaries = [certificate(namespace, unique("canary")), password(namespace, unique("canary"))];
  await eventually(async () => void (await cluster.apply([...basics(namespace), ...canaries])), LONG);
  await awaitReady(cluster, canaries);
}

export async function secretsOf(cluster, namespace) {
  const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/secrets`);
  return Object.fromEntries(items.map(({ metadata, data }) => [metadata.name, data]));
}

const essence = (data = {}) => data.password ?? data["tls.crt"] + data["tls.key"];

/** Watches a cluster. `remade` names the Secrets of a namespace that were made anew, or began to be. */
export async function observe(cluster) {
  const kinds = ["/apis/cert-manager.io/v1/certificates", "/apis/cert-manager.io/v1/certificaterequests"];
  const { history } = await watch(cluster, ["/api/v1/secrets", ...kinds]);
  return {
    /** A point in its history. */
    now: async () => (await history()).length,
    /** `known` are the results of `secretsOf` that it may have held since that point. */
    async remade(namespace, known, since = 0) {
      const events = (await history()).slice(since).filter(({ object }) => object.metadata.namespace === namespace);
      const isIssuing = (object) => conditionOf(object, "Issuing")?.status === "True";
      // Only cert-manager's approver and issuers leave a request with a status and no certificate.
      const isSigning = ({ kind, metadata, status }, name) =>
        kind === "CertificateRequest" && metadata.name.startsWith(`${name}-`) && status && !status.certificate;
      return [...CERTIFICATES, ...PASSWORDS].filter(
        (name) =>
          valuesOf(events, `Secret/${namespace}/${name}`, ({ data }) => essence(data)).some(
            (value) => !known.some((secrets) => essence(secrets[name]) === value),
          ) ||
          valuesOf(events, `Certificate/${namespace}/${name}`, isIssuing).includes(true) ||
          events.some(({ object }) => isSigning(object, name)),
      );
    },
  };
}
