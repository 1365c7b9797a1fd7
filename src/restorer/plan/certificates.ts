import { textAt } from "../../json/path.js";
import { kindRule } from "../../kinds/index.js";
import { SECRETS } from "../../model/id.js";
import type { PlanInput } from "./decide.js";
import type { Decision, Finding } from "./step.js";

/** The target keeps its CA bundles, so it must keep the certificates that they vouch for. */
export function servingCertificates(decisions: readonly Decision[], { items, live }: PlanInput): Finding[] {
  const certificates = decisions.filter(({ item, action }) => action === "update" && item.resource === SECRETS);
  if (certificates.length === 0) return [];
  const bundles = decisions.flatMap(({ item, live: present }) => {
    const { overrides } = kindRule(item.resource);
    const kept = present && !item.namespace && overrides ? overrides(items.read(item), live.read(present)) : [];
    return kept.filter(({ isAuthority }) => isAuthority).map(({ value }) => decoded(String(value)));
  });

  return certificates.flatMap(({ item, live: present }) => {
    const secret = present && live.read(present);
    const authority = decoded(textAt(secret, "data", "ca.crt") ?? textAt(secret, "data", "tls.crt") ?? "");
    if (authority === "" || !bundles.some((bundle) => bundle.includes(authority))) return [];
    const reason = "The target keeps its own: one of its webhooks is trusted by this certificate";
    return { id: item.id, action: "skip", reason };
  });
}

function decoded(base64: string): string {
  return Buffer.from(base64, "base64").toString().trim();
}
