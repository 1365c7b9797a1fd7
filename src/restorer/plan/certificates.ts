import { textAt } from "../../json/path.js";
import { OWN_AUTHORITY } from "../../kinds/extensions.js";
import { kindRule } from "../../kinds/index.js";
import { SECRETS } from "../../model/id.js";
import type { Situation } from "./decide.js";
import type { Step } from "./step.js";

/** The target keeps its CA bundles, so it must keep the certificates that they vouch for. */
export function keepServingCertificates(steps: readonly Step[], { items, live }: Situation): void {
  const certificates = steps.filter(({ item, action }) => action === "update" && item.resource === SECRETS);
  if (certificates.length === 0) return;
  const bundles = steps.flatMap(({ item, live: present }) => {
    const { overrides } = kindRule(item.resource);
    const kept = present && !item.namespace && overrides ? overrides(items.read(item), live.read(present)) : [];
    return kept.filter(({ why }) => why === OWN_AUTHORITY).map(({ value }) => decoded(String(value)));
  });

  for (const step of certificates) {
    const secret = step.live && live.read(step.live);
    const authority = decoded(textAt(secret, "data", "ca.crt") ?? textAt(secret, "data", "tls.crt") ?? "");
    if (authority === "" || !bundles.some((bundle) => bundle.includes(authority))) continue;
    step.action = "skip";
    step.reason = "The target keeps its own: one of its webhooks is trusted by this certificate";
  }
}

function decoded(base64: string): string {
  return Buffer.from(base64, "base64").toString().trim();
}
