import { contentOf } from "../../compare/content.js";
import type { Difference } from "../../compare/differences.js";
import { contentDifferences } from "../../compare/same-object.js";
import { setOwnership, withFreshCopy } from "../../holds/apply.js";
import { cloneJson, type JsonMap, sameJson } from "../../json/json.js";
import { inversePatch } from "../../json/merge-patch.js";
import { getAt, setAt } from "../../json/path.js";
import { kindRule } from "../../kinds/index.js";
import type { Override } from "../../kinds/rule.js";
import { type Cluster, hasStatus, ignoring } from "../../model/cluster.js";
import type { Journal, Outcome } from "../../model/events.js";
import { Failure, failureOf } from "../../model/failure.js";
import { isUnfinished, OWN_MANAGER } from "../../model/field-ownership.js";
import type { KubeObject } from "../../model/object.js";
import { onDifference, type Situation } from "../plan/decide.js";
import { lacksStatus } from "../plan/status.js";
import type { Plan, Step } from "../plan/step.js";
import { linkedFields } from "../plan/wanted.js";
import type { UidLink } from "../prepare/item.js";
import { ChangeLog } from "./change-log.js";
import { Draft } from "./draft.js";
import type { Ledger } from "./ledger.js";
import { finalOwners, managerNames } from "./ownership.js";

export interface Workshop extends Situation {
  cluster: Cluster;
  plan: Plan;
  ledger: Ledger;
  journal: Journal;
}

const AS_KUBESTOW = { manager: OWN_MANAGER };
const DELETED = "it was deleted from the target meanwhile";

/**
 * Brings one object into the target: its body, its late links, its status, its field managers. It remembers how far it
 * got, so a failed attempt can be taken up again.
 */
export class ObjectWriter {
  outcome: Outcome = "unchanged";
  reason: string | undefined;
  /** Links to objects that had not arrived when it was written. */
  waitingFor: UidLink[] = [];
  /** The body is in the target. */
  isWritten = false;
  readonly changes: ChangeLog;
  readonly #fallbacks: Override[] = [];
  #statusManager = OWN_MANAGER;
  #getsStatus = false;

  constructor(
    readonly step: Step,
    private readonly hold: JsonMap | undefined,
    private readonly shop: Workshop,
  ) {
    this.changes = new ChangeLog(step.item, shop.journal);
  }

  /** Does all that can be done now. While `waitingFor` is not empty, call it again later. Throws a `Failure`. */
  async advance(): Promise<void> {
    const { ledger } = this.shop;
    const draft = new Draft(this.step, this.shop, ledger.uidOf);
    this.waitingFor = draft.unresolved.filter(({ target }) => ledger.isComing(target));
    try {
      const stored = this.isWritten ? await this.#writeLinks(draft) : await this.#writeBody(draft);
      if (this.outcome === "skipped") this.waitingFor = [];
      else if (this.waitingFor.length === 0) await this.#finish(draft, stored);
    } catch (error) {
      throw this.#failure(error, draft);
    }
  }

  async #writeBody(draft: Draft): Promise<KubeObject> {
    const { step, shop } = this;
    const created = step.live ? undefined : await this.#create(draft).catch(ignoring(409));
    const known = step.live && shop.live.read(step.live);
    const stored =
      created ?? (await withFreshCopy(shop.cluster, step.item, known, (live) => this.#update(draft, live)));
    if (!stored) throw new Failure(DELETED, true);
    this.isWritten = true;
    shop.ledger.arrived(step, stored.metadata.uid);
    return stored;
  }

  async #create(draft: Draft): Promise<KubeObject> {
    const isSimple = !this.hold && this.waitingFor.length === 0 && !draft.meanwhile();
    const names = managerNames(draft.owners(true), isSimple);
    const { body, overrides } = draft.body(undefined, this.#fallbacks, this.hold);
    const { object } = await this.shop.cluster.create(this.step.item, body, { manager: names.body });
    this.outcome = "created";
    this.#getsStatus = true;
    this.#statusManager = names.status;
    this.changes.overridden(draft.wanted, overrides);
    this.changes.stored(body, object, overrides);
    return object;
  }

  async #update(draft: Draft, live: KubeObject): Promise<KubeObject> {
    const { item, action } = this.step;
    const { resourceVersion = "", uid = "", generation, deletionTimestamp } = live.metadata;
    if (deletionTimestamp) throw new Failure("the target is still deleting its own; a finalizer may be stuck", true);
    const { body, overrides } = draft.body(live, this.#fallbacks, this.hold);
    const found = contentDifferences(item.resource, live, body);
    // A create whose answer was lost, too, comes back as a conflict.
    if (action === "create") this.outcome = this.#mayTakeOver(draft, live, found) ? "created" : "skipped";
    if (this.outcome === "skipped") return live;

    this.changes.overridden(draft.wanted, overrides);
    this.#getsStatus ||=
      action !== "finish" || isUnfinished(live) || lacksStatus(live, draft.wanted, draft.status(generation));
    if (found.length === 0) return live;

    const guarded = { ...body, metadata: { ...body.metadata, resourceVersion, uid } };
    const { object } = await this.shop.cluster.replace(item, guarded, AS_KUBESTOW);
    this.changes.stored(body, object, overrides);
    return this.#written(live, object);
  }

  /** For an object that has appeared since the plan was made. */
  #mayTakeOver({ wanted }: Draft, live: KubeObject, found: Difference[]): boolean {
    const { item } = this.step;
    if (found.length === 0 || isUnfinished(live) || kindRule(item.resource).isPlaceholder?.(live)) return true;
    // Nobody agreed to replace it, and the undo archive does not have it.
    if (this.shop.live.unreadable.has(item.id))
      throw new Failure("it exists and differs, but could not be read when the plan was made", false);
    const { action, reason = "" } = onDifference(item, live, wanted, found, this.shop.existing);
    if (action === "fail") throw new Failure(reason, false);
    this.reason = action === "skip" ? reason : "the target had made its own meanwhile, which was replaced";
    return action !== "skip";
  }

  async #writeLinks({ wanted }: Draft): Promise<KubeObject> {
    const { item } = this.step;
    const content = contentOf(wanted);
    const stored = await withFreshCopy(this.shop.cluster, item, undefined, async (live) => {
      const linked = cloneJson(live);
      for (const path of linkedFields(item.uidLinks)) setAt(linked, path, getAt(content, path));
      if (sameJson(linked, live)) return live;
      return this.#written(live, (await this.shop.cluster.replace(item, linked, AS_KUBESTOW)).object);
    });
    if (!stored) throw new Failure(DELETED, false);
    return stored;
  }

  /** The field managers come last: while kubestow is one of them, a later run knows that there is work left. */
  async #finish(draft: Draft, written: KubeObject): Promise<void> {
    const { cluster } = this.shop;
    const { item } = this.step;
    let stored = this.#getsStatus ? await this.#writeStatus(draft, written) : written;
    const meanwhile = draft.meanwhile();
    if (meanwhile) stored = (await cluster.patch(item, inversePatch(draft.wanted, meanwhile), AS_KUBESTOW)).object;
    const owners = draft.owners(this.#getsStatus);
    const mended = await setOwnership(cluster, item, stored, (live) => finalOwners(owners, live));
    this.#written(written, mended ?? stored);
    if (mended && mended !== stored) this.changes.managed(owners, mended);
    this.changes.linked(draft);
  }

  async #writeStatus(draft: Draft, stored: KubeObject): Promise<KubeObject> {
    const { item, hasStatus: isApart } = this.step;
    const status = draft.status(stored.metadata.generation);
    if (status === undefined) return stored;
    this.changes.statusAdapted(draft.wanted, status);
    if (sameJson(status, stored.status)) return stored;
    const patch = [{ op: "add", path: "/status", value: status }];
    const options = { manager: this.#statusManager, ...(isApart ? { subresource: "status" as const } : {}) };
    const { object } = await this.shop.cluster.patch(item, patch, options).catch((error: unknown) => {
      const { message, isPassing, webhook } = failureOf(error, draft.wanted);
      throw new Failure(`its status was refused: ${message}`, isPassing, webhook);
    });
    this.changes.stored({ status }, object);
    return object;
  }

  #written(before: KubeObject, after: KubeObject): KubeObject {
    if (this.outcome === "unchanged" && before.metadata.resourceVersion !== after.metadata.resourceVersion)
      this.outcome = "updated";
    return after;
  }

  #failure(error: unknown, { wanted }: Draft): Failure {
    const { item, live } = this.step;
    const present = live && this.shop.live.read(live);
    const fallbacks = hasStatus(error) ? (kindRule(item.resource).fallback?.(wanted, present, error) ?? []) : [];
    const fresh = fallbacks.filter(({ path }) => !this.#fallbacks.some((known) => sameJson(known.path, path)));
    this.#fallbacks.push(...fresh);
    return Object.assign(failureOf(error, wanted, present), { hasFallback: fresh.length > 0 });
  }
}
