// @ts-check
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { watch } from "../../control/watch.js";
import { crd, readObjects, scratch } from "../../support/index.js";
import { controllerAndWebhook, webhookConfiguration } from "../support/operator.js";
import { moduleFile } from "../support/programs.js";

export const OUTSIDE = "authority.example.test";

/** cert-manager as its chart names it. Returns the objects to apply, and the images for the kubelet. @param {any} cluster */
export async function certManager(cluster) {
  const folder = moduleFile("github.com/cert-manager/cert-manager", "deploy/crds");
  const crds = readdirSync(folder).flatMap((name) => (name.endsWith(".yaml") ? readObjects(join(folder, name)) : []));
  const image = "quay.io/jetstack/cert-manager-controller";
  const { objects, images, url } = await controllerAndWebhook(cluster, "cert-manager", image, "v1.21.3");
  const rule = { apiGroups: ["cert-manager.io"], apiVersions: ["v1"] };
  const name = "webhook.cert-manager.io";
  const webhooks = [
    webhookConfiguration("Mutating", "cert-manager-webhook", name, url("/mutate"), {
      ...rule,
      operations: ["CREATE"],
      resources: ["certificaterequests"],
    }),
    webhookConfiguration("Validating", "cert-manager-webhook", name, url("/validate"), { ...rule, resources: ["*/*"] }),
  ];
  return { objects: [...crds, ...objects, ...webhooks], images };
}

/**
 * A stand-in for an external issuer whose authority adds a name to each certificate. It signs the approved requests to
 * the issuers that `serves` names.
 * @type {(cluster: any, serves: string[]) => Promise<unknown>}
 */
export async function startOutsideAuthority(cluster, serves) {
  await cluster.apply([crd(OUTSIDE, "Signer")]);
  const cwd = scratch({ names: "subjectAltName=DNS:wide.example.test,DNS:added.example.test" });
  /** @type {(args: string, input?: Buffer) => Buffer} */
  const openssl = (args, input) => execFileSync("openssl", args.split(" "), { cwd, input, stdio: "pipe" });
  writeFileSync(join(cwd, "ca.key"), openssl("ecparam -name prime256v1 -genkey -noout"));
  openssl("req -x509 -key ca.key -subj /CN=outside -days 100 -out ca.crt");
  return watch(cluster, ["/apis/cert-manager.io/v1/certificaterequests"], async (/** @type {any} */ request) => {
    const { metadata, spec, status } = request;
    const isApproved = status?.conditions?.some((/** @type {any} */ { type }) => type === "Approved");
    if (spec.issuerRef.group !== OUTSIDE || !serves.includes(spec.issuerRef.name)) return;
    if (!isApproved || status.certificate) return;
    const sign = "x509 -req -CA ca.crt -CAkey ca.key -CAcreateserial -days 90 -extfile names";
    const certificate = openssl(sign, Buffer.from(spec.request, "base64")).toString("base64");
    const conditions = [...status.conditions, { type: "Ready", status: "True", reason: "Issued" }];
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status: { certificate, conditions } };
    await cluster.patch(`${await cluster.pathOf(request)}/status`, patch).catch((/** @type {any} */ error) => {
      // A newer state of it follows, or none.
      if (error.status !== 409 && error.status !== 404) throw error;
    });
  });
}
