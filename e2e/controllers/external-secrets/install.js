// @ts-check
import { readObjects } from "../../support/index.js";
import { controllerAndWebhook, webhookConfiguration } from "../support/operator.js";
import { moduleFile } from "../support/programs.js";
import { MODULE } from "./unpack.js";

const CRDS = [
  "external-secrets.io_externalsecrets",
  "external-secrets.io_secretstores",
  "generators.external-secrets.io_passwords",
  "generators.external-secrets.io_generatorstates",
];

/** External Secrets as its chart names it. Returns the objects to apply, and the images for the kubelet. @param {any} cluster */
export async function externalSecrets(cluster) {
  const crds = CRDS.flatMap((name) => readObjects(moduleFile(MODULE, "config/crds/bases", `${name}.yaml`)));
  const image = "ghcr.io/external-secrets/external-secrets";
  const { objects, images, url } = await controllerAndWebhook(cluster, "external-secrets", image, "v1.3.2");
  const webhooks = ["externalsecret", "secretstore"].map((kind) =>
    webhookConfiguration(
      "Validating",
      `${kind}-validate`,
      `validate.${kind}.external-secrets.io`,
      url(`/validate-external-secrets-io-v1-${kind}`),
      { apiGroups: ["external-secrets.io"], apiVersions: ["v1"], resources: [`${kind}s`] },
    ),
  );
  return { objects: [...crds, ...objects, ...webhooks], images };
}
