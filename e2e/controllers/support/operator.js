// @ts-check
// For an operator whose manifests exist only as a chart, and whose program in cmd/ takes --webhook-port.
import { deployment, make, namespaceNamed } from "../../support/index.js";
import { webhookAddress } from "./webhooks.js";

/**
 * The Deployments `name` and `name`-webhook in the namespace `name`, and the images that run them. `url` gives the
 * `clientConfig` for a path of the webhook.
 * @type {(cluster: any, name: string, image: string, tag: string) => Promise<{ objects: object[], images: Record<string, import("./kubelet.js").Image>, url: (path: string) => object }>}
 */
export async function controllerAndWebhook(cluster, name, image, tag) {
  const { port, certDir, pointHere } = await webhookAddress(cluster);
  /** @type {(workload: string, args: string[]) => object} */
  const running = (workload, args) =>
    deployment(name, workload, {
      labels: { "app.kubernetes.io/instance": name },
      pod: { containers: [{ name: "main", image: `${image}:${tag}`, args }] },
    });
  return {
    objects: [
      namespaceNamed(name),
      running(name, []),
      running(`${name}-webhook`, [`--webhook-port=${port}`, `--cert-dir=${certDir}`]),
    ],
    images: { [image]: (pod) => ({ program: name, args: pod.spec.containers[0].args }) },
    url: (path) => pointHere({ clientConfig: { service: { path } } }).clientConfig,
  };
}

/** @type {(type: "Mutating" | "Validating", name: string, webhook: string, clientConfig: object, rule: object) => object} */
export function webhookConfiguration(type, name, webhook, clientConfig, rule) {
  const rules = [{ operations: ["CREATE", "UPDATE"], ...rule }];
  const usual = { admissionReviewVersions: ["v1"], sideEffects: "None", failurePolicy: "Fail", timeoutSeconds: 30 };
  return make("admissionregistration.k8s.io/v1", `${type}WebhookConfiguration`, undefined, name, {
    webhooks: [{ name: webhook, clientConfig, rules, ...usual }],
  });
}
