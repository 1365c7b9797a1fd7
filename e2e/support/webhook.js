import { json } from "node:stream/consumers";
import { eventually } from "./eventually.js";
import { unique } from "./scratch.js";
import { serveTls } from "./tls-server.js";

const CANARY = "webhook-canary";

/**
 * A loopback admission webhook. `decide` gets each AdmissionRequest, and returns nothing to allow it, a text to deny
 * it, or a list of JSON Patch operations to change it. Its `clientConfig` also serves as a CRD's conversion webhook,
 * which changes nothing but the version.
 */
export async function admissionWebhook(cluster, decide = () => {}) {
  const requests = [];
  const admit = async (request) => {
    if (request.name === CANARY) return verdict(CANARY);
    requests.push(request);
    return verdict(await decide(request));
  };
  const { url, caBundle, stop } = await serveTls(cluster, async (incoming, outgoing) => {
    const review = await json(incoming).catch(() => undefined);
    if (!review) return outgoing.destroy();
    const { apiVersion, kind, request } = review;
    const answer = kind === "ConversionReview" ? converted(request) : await admit(request);
    outgoing.setHeader("content-type", "application/json");
    outgoing.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, ...answer } }));
  });
  const clientConfig = { url, caBundle };

  /** The configuration object. `namespace` confines it, as a shared cluster needs; other keys go into the webhook. */
  function configuration({ name = `${unique("hook")}.example.test`, mutating, namespace, resources, ...rest } = {}) {
    const rule = { apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE", "UPDATE"] };
    const webhook = {
      name,
      clientConfig,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      failurePolicy: "Fail",
      rules: [{ ...rule, resources: resources ?? ["configmaps"] }],
      ...(namespace && { namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } } }),
      ...rest,
    };
    const kind = `${mutating ? "Mutating" : "Validating"}WebhookConfiguration`;
    return { apiVersion: "admissionregistration.k8s.io/v1", kind, metadata: { name }, webhooks: [webhook] };
  }

  /** Applies the configuration, and waits until the API server calls it. */
  async function install(options) {
    const object = configuration(options);
    const probing = configuration({ name: `canary.${object.metadata.name}` }).webhooks[0];
    probing.objectSelector = { matchLabels: { [CANARY]: object.metadata.name } };
    const applied = await cluster.apply({ ...object, webhooks: [probing, ...object.webhooks] });
    const canary = { metadata: { name: CANARY, labels: probing.objectSelector.matchLabels } };
    const ask = () => cluster.request("POST", "/api/v1/namespaces/default/configmaps?dryRun=All", canary);
    await eventually(async () => (await ask()).text.includes("denied the request"));
    return applied;
  }

  return { requests, clientConfig, configuration, install, stop };
}

function verdict(decision) {
  if (typeof decision === "string") return { allowed: false, status: { message: decision } };
  if (!Array.isArray(decision)) return { allowed: true };
  return { allowed: true, patchType: "JSONPatch", patch: Buffer.from(JSON.stringify(decision)).toString("base64") };
}

function converted({ objects, desiredAPIVersion: apiVersion }) {
  return { result: { status: "Success" }, convertedObjects: objects.map((object) => ({ ...object, apiVersion })) };
}
