import type { BodyHandle, BodyStore } from "../archive/body-store.js";
import { collectSelected } from "../collector/collector.js";
import type { Taken } from "../collector/harvest.js";
import { Selection } from "../collector/selection.js";
import type { Snapshot } from "../collector/snapshot.js";
import { kindRule } from "../kinds/index.js";
import type { Address } from "../model/cluster.js";
import { KubestowError } from "../model/errors.js";
import { Journal } from "../model/events.js";
import { CRDS, formatId } from "../model/id.js";
import { versionOf } from "../model/object.js";
import type { ResourceType } from "../model/resource-type.js";
import type { KubernetesRules } from "../resourceset/kubernetes-rules.js";
import { LinkFinder } from "../resourceset/links.js";
import { setOf } from "../resourceset/resolve.js";
import type { RestoreRules } from "../resourceset/restore-schema.js";
import type { ResolvedSet } from "../resourceset/schema.js";
import { firstMatch } from "../resourceset/selector.js";

/** An object of the target, as far as pruning needs to know it. */
export interface PruneCandidate {
  id: string;
  address: Address;
  type: ResourceType;
  uid: string;
  ownerUids: string[];
  /** Set for an extra: an object that pruning is asked to delete. */
  body?: BodyHandle;
  /** Why it must never be deleted, by cascade either. */
  protection?: string;
  /** Why it is not to be deleted directly. */
  exemption?: string;
  /** What a protected extra refers to. */
  refersTo?: string[];
  /** Its namespace would not miss it. */
  isDisposable: boolean;
}

export interface Census {
  snapshot: Snapshot;
  set: ResolvedSet;
  rules: RestoreRules;
  kubernetes: KubernetesRules;
  bodies: BodyStore;
  isExtra(taken: Taken): boolean;
}

/** Reads the whole target: a deletion cascades to objects of any kind, whether or not the set knows them. */
export async function takeCensus(census: Census): Promise<PruneCandidate[]> {
  const { snapshot, set, kubernetes } = census;
  const links = new LinkFinder([...kubernetes.references, ...set.references], set.settings, snapshot.types);
  const residents: PruneCandidate[] = [];
  const journal = new Journal();
  await collectSelected({
    snapshot,
    journal,
    selection: new Selection(setOf([{}], kubernetes.madeByCluster), undefined),
    async sink(batch) {
      for (const taken of batch) residents.push(residentOf(taken, census, links));
    },
  });
  const gap = journal.warnings.find(({ code }) => code === "forbidden" || code === "unreadable");
  if (gap) {
    const hint = "restore without --prune, or as a user who may list everything";
    throw new KubestowError("prune-unsafe", `--prune has to see what a deletion would take along, and ${gap.message}`, {
      hint,
    });
  }
  return residents;
}

function residentOf(taken: Taken, { rules, bodies, isExtra }: Census, links: LinkFinder): PruneCandidate {
  const { id, type, identity, view, bytes } = taken;
  const { uid = "", ownerReferences = [], deletionTimestamp } = view.metadata;
  const address = { ...identity, version: versionOf(view.apiVersion) };
  const isDisposable = Boolean(deletionTimestamp || kindRule(type.resource).isPlaceholder?.(view));
  const resident: PruneCandidate = {
    id,
    address,
    type,
    uid,
    ownerUids: ownerReferences.map((owner) => owner.uid),
    isDisposable,
  };

  const explain = (key: "preserve" | "neverPrune" | "skip" | "keepExisting") => {
    const rule = firstMatch(rules[key], type, view);
    return rule && `a ${key} rule matches it${rule.why ? `: ${rule.why}` : ""}`;
  };
  const protection = explain("preserve") ?? explain("neverPrune");
  if (protection) resident.protection = protection;
  if (isDisposable || !isExtra(taken)) return resident;

  const exemption = type.resource === CRDS ? "a CRD is never deleted" : (explain("skip") ?? explain("keepExisting"));
  if (exemption) resident.exemption = exemption;
  if (protection) resident.refersTo = links.linksOf(type, view).map(({ target }) => formatId(target));
  return Object.assign(resident, { body: bodies.put(bytes) });
}
