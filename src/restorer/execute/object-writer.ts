import { contentOf } from "../../compare/content.js";
import type { Difference } from "../../compare/differences.js";
import { contentDifferences } from "../../compare/same-object.js";
import { setOwnership, withFreshCopy } from "../../holds/apply.js";
import { type Cluster, hasStatus, ignoring } from "../../model/cluster.js";
import type { Change, Journal, Outcome } from "../../model/events.js";
import { isOwnEntry, OWN_MANAGER, ownersOf } from "../../model/field-ownership.js";
import { cloneJson, type JsonMap, sameJson } from "../../model/json.js";
import { applyMergePatch, inversePatch } from "../../model/merge-patch.js";
import type { KubeObject } from "../../model/object.js";
import { getAt, setAt } from "../../model/path.js";
import { kindRule, overridesFor } from "../kinds/index.js";
import type { Override } from "../kinds/rule.js";
import { onDifference, type Situation } from "../plan/decide.js";
import { lacksStatus, statusFor } from "../plan/status.js";
import type { Plan, Step } from "../plan/step.js";
import { bodyOf, relink } from "../plan/wanted.js";
import type { UidLink } from "../prepare/item.js";
import { Failure, failureOf } from "./failure.js";
import { changesBy, checkStored } from "./fidelity.js";
import type { Ledger } from "./ledger.js";
import { archivedOwners, finalOwners, managerNames } from "./ownership.js";

export interface Workshop extends Situation {
  cluster: Cluster;
  plan: Plan;
  ledger: Ledger;
  journal: Journal;
}

/** Brings one object into the target. It remembers how far it got, so a failed attempt can be taken up again. */
export class ObjectWriter {
  outcome: Outcome = "unchanged";
  reason: string | undefined;
  /** Links to objects that had not arrived when it was written. */
  waitingFor: UidLink[] = [];
  /** The body is in the target. */
  isWritten = false;
  readonly #changes = new Map<string, Change>();
  readonly #fallbacks: Override[] = [];
  #manager = { body: OWN_MANAGER, status: OWN_MANAGER };
  #getsStatus = false;

  constructor(
    readonly step: Step,
    private readonly hold: JsonMap | undefined,
    private readonly shop: Workshop,
  ) {}

  get changes(): Change[] {
    return [...this.step.item.changes, ...this.#changes.values()];
  }

  /** Does all that can be done now. While `waitingFor` is not empty, call it again later. Throws a `Failure`. */
  async advance(): Promise<void> {
    const { item } = this.step;
    const wanted = this.shop.items.read(item);
    const unresolved = relink(wanted, item.uidLinks, this.shop.ledger.uidOf);
    this.waitingFor = unresolved.filter(({ target }) => this.shop.ledger.isComing(target));
    try {
      const stored = this.isWritten ? await this.#writeLinks(wanted) : await this.#writeBody(wanted);
      if (!stored) this.waitingFor = [];
      if (!stored || this.waitingFor.length > 0) return;
      await this.#finish(wanted, stored);
      this.#reportLost(unresolved);
    } catch (error) {
      throw this.#failure(error, wanted);
    }
  }

  /** Returns nothing if it turns out that the target keeps its own. */
  async #writeBody(wanted: KubeObject): Promise<KubeObject | undefined> {
    const { step, shop } = this;
    const isSimple = step.action === "create" && !this.hold && this.waitingFor.length === 0 && !this.#meanwhile(wanted);
    this.#manager = managerNames(archivedOwners(wanted, this.#status(wanted, 1) !== undefined), isSimple);
    const created = step.live ? undefined : await this.#create(wanted).catch(ignoring(409));
    const known = step.live && shop.live.read(step.live);
    const stored =
      created ?? (await withFreshCopy(shop.cluster, step.item, known, (live) => this.#update(wanted, live)));
    if (this.outcome === "skipped") return undefined;
    if (!stored) throw new Failure("it was deleted from the target meanwhile", true);
    this.isWritten = true;
    shop.ledger.arrived(step, stored.metadata.uid);
    return stored;
  }

  async #create(wanted: KubeObject): Promise<KubeObject> {
    const { body, overrides } = this.#body(wanted, undefined);
    const { object } = await this.shop.cluster.create(this.step.item, body, { manager: this.#manager.body });
    this.outcome = "created";
    this.#getsStatus = true;
    this.#note(
      changesBy(overrides, wanted),
      checkStored(this.step.item.id, body, object, overrides, this.shop.journal),
    );
    return object;
  }

  async #update(wanted: KubeObject, live: KubeObject): Promise<KubeObject> {
    const { item, action } = this.step;
    if (live.metadata.deletionTimestamp)
      throw new Failure("the target is still deleting its own; a finalizer may be stuck", true);
    const { body, overrides } = this.#body(wanted, live);
    const found = contentDifferences(item.resource, live, body);
    if (action === "create" && found.length > 0 && !this.#mayTakeOver(wanted, live, found)) return live;

    this.#note(changesBy(overrides, wanted));
    // A create whose answer was lost comes back as a conflict with itself.
    if (action === "create") this.outcome = "created";
    const isUnfinished = action !== "finish" || ownersOf(live).some(isOwnEntry);
    this.#getsStatus ||= isUnfinished || lacksStatus(live, wanted, this.#status(wanted, live.metadata.generation));
    if (found.length === 0) return live;

    this.#manager = { body: OWN_MANAGER, status: OWN_MANAGER };
    const { resourceVersion = "", uid = "" } = live.metadata;
    const guarded = { ...body, metadata: { ...body.metadata, resourceVersion, uid } };
    const { object } = await this.shop.cluster.replace(item, guarded, { manager: OWN_MANAGER });
    this.#note(checkStored(item.id, body, object, overrides, this.shop.journal));
    return this.#written(live, object);
  }

  /** For an object that has appeared since the plan was made. */
  #mayTakeOver(wanted: KubeObject, live: KubeObject, found: Difference[]): boolean {
    const { item } = this.step;
    const isOurs = ownersOf(live).some((entry) => isOwnEntry(entry) || entry.manager === this.#manager.body);
    if (isOurs || kindRule(item.resource).isPlaceholder?.(live)) return true;
    const { action, reason = "" } = onDifference(item, live, wanted, found, this.shop.existing);
    if (action === "fail") throw new Failure(reason, false);
    this.reason = action === "skip" ? reason : "the target had made its own meanwhile, which was replaced";
    if (action === "skip") this.outcome = "skipped";
    this.shop.ledger.arrived(this.step, live.metadata.uid);
    return action !== "skip";
  }

  #body(wanted: KubeObject, live: KubeObject | undefined): { body: KubeObject; overrides: Override[] } {
    const overrides = [...overridesFor(this.step.item.resource, wanted, live), ...this.#fallbacks];
    const generation = live ? (live.metadata.generation ?? 0) + 1 : 1;
    const body = bodyOf(wanted, overrides, this.step.hasStatus ? undefined : this.#status(wanted, generation));
    const patches = [this.hold, this.#meanwhile(wanted, live)].filter((patch) => patch !== undefined);
    if (patches.length === 0) return { body, overrides };
    const held = cloneJson(body);
    for (const patch of patches) applyMergePatch(held, patch);
    return { body: held, overrides };
  }

  async #writeLinks(wanted: KubeObject): Promise<KubeObject> {
    const { item } = this.step;
    const paths = [
      ["metadata", "ownerReferences"],
      ...item.uidLinks.filter(({ ownerKind }) => !ownerKind).map(({ path }) => path),
    ];
    const stored = await withFreshCopy(this.shop.cluster, item, undefined, async (live) => {
      const linked = cloneJson(live);
      for (const path of paths.filter(([top]) => top !== "status")) setAt(linked, path, getAt(contentOf(wanted), path));
      if (sameJson(linked, live)) return live;
      return this.#written(live, (await this.shop.cluster.replace(item, linked, { manager: OWN_MANAGER })).object);
    });
    if (!stored) throw new Failure("it was deleted from the target meanwhile", false);
    return stored;
  }

  /** The status, then the field managers: while kubestow is one of them, a later run knows that there is work left. */
  async #finish(wanted: KubeObject, written: KubeObject): Promise<void> {
    const { cluster } = this.shop;
    const { item } = this.step;
    let stored = this.#getsStatus ? await this.#writeStatus(wanted, written) : written;
    const meanwhile = this.#meanwhile(wanted);
    if (meanwhile)
      stored = (await cluster.patch(item, inversePatch(wanted, meanwhile), { manager: OWN_MANAGER })).object;
    const owners = archivedOwners(wanted, this.#getsStatus && this.#status(wanted, 1) !== undefined);
    const mended = await setOwnership(cluster, item, stored, (live) => finalOwners(owners, live));
    this.#written(written, mended ?? stored);
  }

  async #writeStatus(wanted: KubeObject, stored: KubeObject): Promise<KubeObject> {
    const { item, hasStatus: isApart } = this.step;
    const status = this.#status(wanted, stored.metadata.generation);
    if (status === undefined || sameJson(status, stored.status)) return stored;
    const patch = [{ op: "add", path: "/status", value: status }];
    const options = { manager: this.#manager.status, ...(isApart ? { subresource: "status" as const } : {}) };
    const { object } = await this.shop.cluster.patch(item, patch, options).catch((error: unknown) => {
      const { message, isPassing, webhook } = failureOf(error, wanted);
      throw new Failure(`its status was refused: ${message}`, isPassing, webhook);
    });
    this.#note(checkStored(item.id, { status }, object, [], this.shop.journal));
    return object;
  }

  #status(wanted: KubeObject, generation: number | undefined): JsonMap | undefined {
    return statusFor(this.step, wanted, generation ?? 1, this.shop.rules);
  }

  /** Not for an object that already has its status. */
  #meanwhile(wanted: KubeObject, live?: KubeObject): JsonMap | undefined {
    const rule = kindRule(this.step.item.resource);
    return live && rule.status?.(live) ? undefined : rule.status?.(wanted)?.meanwhile;
  }

  #written(before: KubeObject, after: KubeObject): KubeObject {
    if (this.outcome === "unchanged" && before.metadata.resourceVersion !== after.metadata.resourceVersion)
      this.outcome = "updated";
    return after;
  }

  #note(...lists: Change[][]): void {
    for (const change of lists.flat()) this.#changes.set(change.path, change);
  }

  #reportLost(links: readonly UidLink[]): void {
    const { id } = this.step.item;
    for (const { label, ownerKind } of links) {
      if (!ownerKind)
        this.shop.journal.warn("stale-uid", `${id} keeps the old UID of ${label}, which is not in the target`, id);
      else
        this.shop.journal.warn(
          "owner-missing",
          `${id} is restored without its link to the owner ${label}, which is not in the target`,
          id,
        );
      if (ownerKind) this.#note([{ path: "metadata.ownerReferences", why: `its owner ${label} is not in the target` }]);
    }
  }

  #failure(error: unknown, wanted: KubeObject): Failure {
    const { item, live } = this.step;
    const present = live && this.shop.live.read(live);
    const fallbacks = hasStatus(error) ? (kindRule(item.resource).fallback?.(wanted, present, error) ?? []) : [];
    const fresh = fallbacks.filter(({ path }) => !this.#fallbacks.some((known) => sameJson(known.path, path)));
    this.#fallbacks.push(...fresh);
    return Object.assign(failureOf(error, wanted, present), { hasFallback: fresh.length > 0 });
  }
}
