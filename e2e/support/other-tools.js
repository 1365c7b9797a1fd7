// Builds other tools' archives from the descriptions of their formats, with no code of the product.
import { createCipheriv, randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { xsalsa20poly1305 } from "@noble/ciphers/salsa.js";
import { stringify } from "lossless-json";
import { pack } from "tar-stream";

/** `members` are `[name, content, header]`. Content that is neither text nor bytes becomes JSON, BigInts exactly. */
export async function tarball(members) {
  const tar = pack();
  const bytes = buffer(tar);
  for (const [name, content, header] of members) {
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    tar.entry({ name, ...header }, isRaw ? content : stringify(content));
  }
  tar.finalize();
  return gzipSync(await bytes);
}

function partsOf({ apiVersion, kind, metadata: { namespace, name } }) {
  const [version, group = ""] = apiVersion.split("/").reverse();
  const plural = kind === "Endpoints" ? "endpoints" : `${kind.toLowerCase().replace(/s$/, "se")}s`;
  return { plural, group, version, namespace, name };
}

/** `key` is `{ provider, name, secret }`. */
export function rancherMember(object, key) {
  const { plural, group, version, namespace, name } = partsOf(object);
  const { uid: _uid, resourceVersion: _version, creationTimestamp: _time, ...metadata } = object.metadata;
  const json = stringify({ ...object, metadata });
  const path = `${plural}.${group}#${version}/${namespace ? `${namespace}/` : ""}${name}.json`;
  if (!key) return [path, json];
  const payload = SEAL[key.provider](key.secret, Buffer.from(json), namespace ? `${namespace}#${name}` : name);
  const sealed = Buffer.concat([Buffer.from(`k8s:enc:${key.provider}:v1:${key.name}:`), ...payload]);
  return [path, JSON.stringify(sealed.toString("base64"))];
}

const SEAL = {
  aescbc(secret, text) {
    const iv = randomBytes(16);
    const cipher = createCipheriv(`aes-${secret.length * 8}-cbc`, secret, iv);
    return [iv, cipher.update(text), cipher.final()];
  },
  aesgcm(secret, text, context) {
    const nonce = randomBytes(12);
    const cipher = createCipheriv(`aes-${secret.length * 8}-gcm`, secret, nonce).setAAD(Buffer.from(context));
    return [nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()];
  },
  secretbox(secret, text) {
    const nonce = randomBytes(24);
    return [nonce, xsalsa20poly1305(Uint8Array.from(secret), nonce).encrypt(text)];
  },
  kms: () => [randomBytes(64)],
};

export function encryptionConfiguration(keys) {
  const providers = keys.map(({ provider, name, secret }) => ({
    [provider]: { keys: [{ name, secret: secret.toString("base64") }] },
  }));
  const resources = [{ resources: ["secrets"], providers: [...providers, { identity: {} }] }];
  return JSON.stringify({ apiVersion: "apiserver.config.k8s.io/v1", kind: "EncryptionConfiguration", resources });
}

/** Each object in its place, and again under its preferred version. */
export function veleroMembers(objects) {
  const members = objects.flatMap((object) => {
    const { plural, group, version, namespace, name } = partsOf(object);
    const [folder, file] = [
      `resources/${group ? `${plural}.${group}` : plural}`,
      `${namespace ? `namespaces/${namespace}` : "cluster"}/${name}.json`,
    ];
    return [`${folder}/${file}`, `${folder}/${version}-preferredversion/${file}`].map((path) => [path, object]);
  });
  return [["metadata/version", "1.1.0\n"], ...members];
}

export function clusterctlMember(object, folder = "") {
  return [`${folder}${object.kind}_${object.metadata.namespace ?? ""}_${object.metadata.name}.yaml`, stringify(object)];
}
