import { contentDifferences } from "../../compare/same-object.js";
import { cloneJson, type JsonMap, sameJson } from "../../json/json.js";
import { hasValuesOf, inversePatch } from "../../json/merge-patch.js";
import { getAt, setAt } from "../../json/path.js";
import { kindRule } from "../../kinds/index.js";
import type { Override } from "../../kinds/rule.js";
import { hasStatus, ignoring } from "../../model/cluster.js";
import { Failure, failureOf } from "../../model/failure.js";
import { isUnfinished, OWN_MANAGER } from "../../model/field-ownership.js";
import { patchSeen, readObject, setOwnership, withFreshCopy, withSameObject } from "../../model/guarded-write.js";
import type { KubeObject, OwnerReference } from "../../model/object.js";
import type { Answer } from "../plan/outcome.js";
import { mustBeMadeAgain } from "../plan/records.js";
import { lacksStatus } from "../plan/status.js";
import type { Step } from "../plan/step.js";
import type { UidLink } from "../prepare/item.js";
import { ChangeLog } from "./change-log.js";
import type { ExecutionContext } from "./context.js";
import { Draft } from "./draft.js";
import type { Overwrites } from "./overwrites.js";
import { finalOwners, managerNames } from "./ownership.js";
import { ensureRequired } from "./required.js";

const AS_KUBESTOW = { manager: OWN_MANAGER };
const DELETED = "it was deleted from the target meanwhile";

/**
 * Brings one object into the target: its body, its late links, its status, its field managers. It remembers how far it
 * got, so a failed attempt can be taken up again.
 */
export class ObjectWriter {
  /** Links to objects that had not arrived when it was written. */
  waitingFor: UidLink[] = [];
  /** The next attempt will send something else. */
  hasFallback = false;
  readonly changes: ChangeLog;
  readonly #fallbacks: Override[] = [];
  #statusManager = OWN_MANAGER;
  /** The owners that have been written. One that is missing later was deleted, and must not come back. */
  #ownerUids: string[] = [];
  #getsStatus = false;
  #hasChangedIt = false;
  #reasonToLeave: string | undefined;

  constructor(
    readonly step: Step,
    private readonly overwrites: Overwrites,
    private readonly context: ExecutionContext,
  ) {
    this.changes = new ChangeLog(step.item, context.journal);
  }

  get answer(): Answer {
    const { action } = this.step;
    if (this.#reasonToLeave !== undefined) return { type: "left", reason: this.#reasonToLeave };
    if (this.overwrites.hasReplacedNewer(this.step))
      return { type: "written", effect: "updated", reason: "it changed after the plan; the undo has the newer value" };
    if (action === "create") return { type: "written", effect: "created" };
    return { type: "written", effect: action === "update" || this.#hasChangedIt ? "updated" : "unchanged" };
  }

  /** Does all that can be done now. While `waitingFor` is not empty, call it again later. Throws a `Failure`. */
  async advance(): Promise<void> {
    const { step, context } = this;
    const draft = new Draft(step, context, context.ledger.uidOf);
    this.waitingFor = step.item.uidLinks.filter(context.ledger.isAwaited);
    this.hasFallback = false;
    try {
      const stored = context.ledger.hasArrived(step) ? await this.#writeLinks(draft) : await this.#writeBody(draft);
      this.#ownerUids = draft.wanted.metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
      if (this.#reasonToLeave !== undefined) this.waitingFor = [];
      else if (this.waitingFor.length === 0) await this.#finish(draft, stored);
    } catch (error) {
      this.#addFallbacks(error, draft);
      throw failureOf(error);
    }
  }

  get #held(): JsonMap | undefined {
    return this.context.targetHolds.record.holds.get(this.step.item.id)?.held;
  }

  async #writeBody(draft: Draft): Promise<KubeObject> {
    const { cluster, ledger, live, holds, targetHolds, undo } = this.context;
    const { item, live: planned } = this.step;
    const created = planned ? undefined : await this.#create(draft).catch(ignoring(409));
    // A hold or a release has outdated the copy that the plan saw.
    const known = planned && !this.#held && !holds.has(item.id) ? live.read(planned) : undefined;
    const stored = created ?? (await withFreshCopy(cluster, item, known, (one) => this.#update(draft, one)));
    if (!stored) throw new Failure(DELETED, planned ? { isGone: true } : { isPassing: true });
    const { answer } = this;
    ledger.arrived(this.step, stored.metadata.uid, answer.type === "written" && answer.effect === "created");
    if (this.#reasonToLeave !== undefined) return stored;
    undo?.touch(item.id);
    targetHolds.attach(item.id, stored.metadata.uid);
    return stored;
  }

  async #create(draft: Draft): Promise<KubeObject> {
    const { item } = this.step;
    const { coversAll, mayTakeOver } = this.context.consent;
    if (item.takesOver && !coversAll && !mayTakeOver.has(item.id))
      throw new Failure("nobody has agreed to take it over from the source; run again, or pass --yes");
    if (item.requires.length > 0) await ensureRequired(item, this.context);
    const isSimple = !this.#held && this.waitingFor.length === 0 && !draft.meanwhile() && !draft.nextChange();
    const names = managerNames(draft.owners(true), isSimple);
    const { body, overrides } = draft.body(undefined, this.#fallbacks, this.#held);
    const { object } = await this.#send(() => this.context.cluster.create(item, body, { manager: names.body }));
    this.#getsStatus = true;
    this.#statusManager = names.status;
    this.changes.overridden(draft.wanted, overrides);
    this.changes.stored(body, object, overrides);
    return object;
  }

  async #update(draft: Draft, live: KubeObject): Promise<KubeObject> {
    const { item, action } = this.step;
    const { resourceVersion = "", uid = "", generation, deletionTimestamp } = live.metadata;
    if (deletionTimestamp)
      throw new Failure("the target is still deleting its own; a finalizer may be stuck", { isPassing: true });
    // The autoscaler may have acted since the plan. A hold covers up what it has set.
    if (item.scaledAt && !this.#held) setAt(draft.wanted, item.scaledAt, getAt(live, item.scaledAt));
    this.#reasonToLeave = await this.overwrites.check(this.step, live, draft.wanted);
    if (this.#reasonToLeave !== undefined) return live;

    const { body, overrides } = draft.body(live, this.#fallbacks, this.#held);
    this.changes.overridden(draft.wanted, overrides);
    this.#getsStatus ||=
      action !== "finish" || isUnfinished(live) || lacksStatus(live, draft.wanted, draft.status(generation));
    if (contentDifferences(item.resource, live, body).length === 0) return live;

    const guarded = { ...body, metadata: { ...body.metadata, resourceVersion, uid } };
    const replaced = await this.#send(() => this.context.cluster.replace(item, guarded, AS_KUBESTOW)).catch(
      (error: unknown) => {
        if (!mustBeMadeAgain(item, live, error, this.context.rules)) throw error;
      },
    );
    if (!replaced) {
      await this.#send(() => this.context.cluster.delete(item, { uid, resourceVersion }));
      return this.#noteWrite(live, await this.#create(draft));
    }
    this.changes.stored(body, replaced.object, overrides);
    return this.#noteWrite(live, replaced.object);
  }

  #send<T>(write: () => Promise<T>): Promise<T> {
    return this.context.undo?.writing(this.step.item.id, write) ?? write();
  }

  /** Adds the links, and keeps whatever others have done to the object since its body was written. */
  async #writeLinks({ wanted }: Draft): Promise<KubeObject> {
    const { cluster, ledger } = this.context;
    const { item } = this.step;
    const known = await readObject(cluster, item);
    if (!known || known.metadata.uid !== ledger.uidOf(item.id)) throw new Failure(DELETED, { isGone: true });
    return this.#whileThere(known, async (live) => {
      const linked = cloneJson(live);
      const present = live.metadata.ownerReferences;
      const isLost = (uid: string) => this.#ownerUids.includes(uid) && !present?.some((one) => one.uid === uid);
      const owners = withOwners(
        present,
        wanted.metadata.ownerReferences?.filter(({ uid }) => !isLost(uid)),
      );
      if (owners.length > 0) linked.metadata.ownerReferences = owners;
      for (const { path, ownerKind, oldUid } of item.uidLinks)
        if (!ownerKind && path[0] !== "status" && getAt(live, path) === oldUid)
          setAt(linked, path, getAt(wanted, path));
      if (sameJson(linked, live)) return live;
      return this.#noteWrite(live, (await cluster.replace(item, linked, AS_KUBESTOW)).object);
    });
  }

  /** The field managers come last: while kubestow is one of them, a later run knows that there is work left. */
  async #finish(draft: Draft, written: KubeObject): Promise<void> {
    const { cluster } = this.context;
    const { item } = this.step;
    let stored = this.#getsStatus ? await this.#writeStatus(draft, written) : written;
    stored = await this.#raiseGeneration(draft, stored);
    const meanwhile = draft.meanwhile();
    if (meanwhile)
      stored = await this.#whileThere(stored, (live) =>
        patchSeen(cluster, item, live, inversePatch(draft.wanted, meanwhile)),
      );
    const owners = draft.owners(this.#getsStatus);
    const mended = await setOwnership(cluster, item, stored, (live) => finalOwners(owners, live, this.#held));
    this.#noteWrite(written, mended ?? stored);
    if (mended && mended !== stored) this.changes.managed(owners, mended);
    this.changes.linked(draft);
  }

  /** Goes on with the changes that the body began, and ends at the archived values. */
  async #raiseGeneration(draft: Draft, written: KubeObject): Promise<KubeObject> {
    const first = draft.nextChange();
    if (!first) return written;
    const change = (known: KubeObject, patch: JsonMap) =>
      this.#whileThere(known, (live) => patchSeen(this.context.cluster, this.step.item, live, patch));
    let stored = written;
    for (let patch = draft.nextChange(stored); patch; patch = draft.nextChange(stored)) {
      const before = stored.metadata.generation;
      stored = await change(stored, patch);
      if (stored.metadata.generation === before) throw new Failure("its keepGeneration rule does not change it");
    }
    const archived = inversePatch(draft.wanted, first);
    return hasValuesOf(stored, archived) ? stored : change(stored, archived);
  }

  async #writeStatus(draft: Draft, stored: KubeObject): Promise<KubeObject> {
    const { item, serving } = this.step;
    const status = draft.status(stored.metadata.generation);
    if (status === undefined) return stored;
    this.changes.statusAdapted(draft.wanted, status);
    if (sameJson(status, stored.status)) return stored;
    const options = { manager: this.#statusManager, ...(serving.hasStatus ? { subresource: "status" as const } : {}) };
    const object = await this.#whileThere(stored, async ({ metadata }) => {
      const seen = { op: "replace", path: "/metadata/resourceVersion", value: metadata.resourceVersion };
      return (await this.context.cluster.patch(item, [seen, { op: "add", path: "/status", value: status }], options))
        .object;
    }).catch((error: unknown) => {
      if (error instanceof Failure) throw error;
      const { message, cause } = failureOf(error);
      throw new Failure(`its status was refused: ${message}`, cause);
    });
    this.changes.stored({ status }, object);
    return object;
  }

  async #whileThere(known: KubeObject, write: (live: KubeObject) => Promise<KubeObject>): Promise<KubeObject> {
    const written = await withSameObject(this.context.cluster, this.step.item, known, write);
    if (!written) throw new Failure(DELETED, { isGone: true });
    return written;
  }

  #noteWrite(before: KubeObject, after: KubeObject): KubeObject {
    this.#hasChangedIt ||= before.metadata.resourceVersion !== after.metadata.resourceVersion;
    return after;
  }

  #addFallbacks(error: unknown, { wanted }: Draft): void {
    const { item, live } = this.step;
    if (!hasStatus(error)) return;
    const fallbacks = kindRule(item.resource).fallback?.(wanted, live && this.context.live.read(live), error) ?? [];
    const fresh = fallbacks.filter(({ path }) => !this.#fallbacks.some((known) => sameJson(known.path, path)));
    this.#fallbacks.push(...fresh);
    this.hasFallback = fresh.length > 0;
  }
}

function withOwners(present: readonly OwnerReference[] = [], wanted: readonly OwnerReference[] = []): OwnerReference[] {
  const isWanted = ({ kind, name }: OwnerReference) => wanted.some((one) => one.kind === kind && one.name === name);
  return [...wanted, ...present.filter((one) => !isWanted(one))];
}
