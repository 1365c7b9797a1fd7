import pMap from "p-map";
import { addressOf, impose, setOwnership } from "../../holds/apply.js";
import { awaitStopped, type Controller, findControllers } from "../../holds/controllers.js";
import { hasValuesOf, holdOn, SCALED_DOWN, unhold } from "../../holds/hold.js";
import type { HoldRecord, RecordedHold } from "../../holds/record.js";
import { releaseHolds } from "../../holds/release.js";
import type { JsonMap } from "../../json/json.js";
import { combinePatches } from "../../json/merge-patch.js";
import type { Discovery } from "../../model/cluster.js";
import { upsert } from "../../model/collections.js";
import { KubestowError } from "../../model/errors.js";
import { failureOf } from "../../model/failure.js";
import { fieldManagersOf, withClaims } from "../../model/field-ownership.js";
import { type KubeObject, parseObject } from "../../model/object.js";
import type { ControllerRule } from "../../resourceset/restore-schema.js";
import { isOpen, stillStoppedUntil, stoppedUntil } from "../plan/holding.js";
import { type Step, writes } from "../plan/step.js";
import type { Workshop } from "./object-writer.js";
import { wholenessJudge } from "./wholeness.js";

/** A hold that this run answers for. */
interface Duty {
  until: number;
  /** The rules by which it is a controller. */
  controls: Set<ControllerRule>;
}

interface HolderOptions {
  signal: AbortSignal | undefined;
  handOver?(): Promise<void>;
}

/** Keeps controllers off the objects of a stage until these are whole. Nothing is held before it is on record. */
export class Holder {
  readonly #duties = new Map<string, Duty>();
  readonly #patches = new Map<Step, JsonMap>();
  /** The holds of earlier runs. */
  readonly #inherited: Set<string>;

  constructor(
    private readonly shop: Workshop,
    private readonly record: HoldRecord,
    private readonly discovery: Discovery,
    private readonly options: HolderOptions,
  ) {
    this.#inherited = new Set(record.holds.keys());
  }

  /** What a step's object is written with. */
  patchFor = (step: Step): JsonMap | undefined => this.#patches.get(step);

  async begin(stage: number): Promise<void> {
    const { cluster, plan, journal } = this.shop;
    const parallel = { concurrency: cluster.concurrency };
    const controllers = await this.#controllersToStop(stage);
    const toImpose = new Set<string>();
    for (const { id, version, object } of controllers) {
      if (!hasValuesOf(object, SCALED_DOWN)) toImpose.add(id);
      this.#enter({ id, version }, this.#trueForm(id, object), SCALED_DOWN);
    }
    const steps = (plan.stages[stage]?.steps ?? []).filter(
      ({ item }) => !item.skip && (item.hold || item.controls.length > 0 || this.record.holds.has(item.id)),
    );
    await pMap(steps, async (step) => (await this.#plan(step, stage)) && toImpose.add(step.item.id), parallel);
    if (controllers.length + toImpose.size === 0 && !steps.some((step) => this.#patches.has(step))) return;

    await this.record.save(cluster);
    await pMap(toImpose, (id) => this.#impose(id), parallel);
    for (const { id, message } of await awaitStopped(cluster, controllers))
      journal.warn("controller-running", message, id);
  }

  /** Lifts the holds that end with this stage, and whose objects are whole. */
  async release(stage: number): Promise<void> {
    const { cluster, plan, ledger, journal } = this.shop;
    const due = await this.#due(stage);
    if (due.length === 0) return;
    await this.options.handOver?.();
    for (const { id, outcome, reason } of await releaseHolds(cluster, this.record, due)) {
      const step = plan.steps.get(id);
      this.#inherited.delete(id);
      if (outcome === "released") this.#duties.delete(id);
      else if (step && writes(step)) ledger.settle(step, "failed", `it cannot be released: ${reason}`);
      else journal.gap("release-failed", `${id} cannot be released: ${reason}`, id);
    }
  }

  /** Marks those holds as left on purpose instead, so that `release` needs no force for them. */
  async keep(stage: number): Promise<void> {
    const due = await this.#due(stage);
    if (due.length === 0) return;
    await this.options.handOver?.();
    for (const { movedTo: _, ...hold } of due) this.record.holds.set(hold.id, { ...hold, state: "kept" });
    await this.record.save(this.shop.cluster);
  }

  /** Whether an object is still held, though this stage should have released it. */
  isOverdue(id: string, stage: number): boolean {
    return this.record.holds.has(id) && (this.#duties.get(id)?.until ?? stage) <= stage;
  }

  async #due(stage: number): Promise<RecordedHold[]> {
    const ending = [...this.#duties].filter(([id]) => this.isOverdue(id, stage));
    if (ending.length === 0) return [];
    const isWhole = await wholenessJudge(this.shop, stage);
    const verdicts = await pMap(ending, ([id, { controls }]) => isWhole(id, controls), {
      concurrency: this.shop.cluster.concurrency,
    });
    return ending.flatMap(([id], index) => (verdicts[index] && this.record.holds.get(id)) || []);
  }

  async #controllersToStop(stage: number): Promise<Controller[]> {
    const { cluster, plan } = this.shop;
    const rules = plan.controllers
      .filter((window) => stage <= window.until && (this.record.holds.size > 0 || isOpen(window, stage)))
      .map(({ rule }) => rule);
    const found = await findControllers(cluster, this.discovery, rules).catch((error: unknown) => {
      throw new KubestowError("hold-failed", `cannot look for the controllers to stop: ${failureOf(error).message}`);
    });
    return found.filter((controller) => this.#stops(controller, stage));
  }

  /** Whether a rule stops this controller in this stage. If so, or if it is still stopped, takes on its release. */
  #stops({ id, rule, type, object }: Omit<Controller, "version">, stage: number): boolean {
    const { plan } = this.shop;
    const window = plan.controllers.find((one) => one.rule === rule);
    const until = window && stoppedUntil(window, type, object, plan.stages, stage);
    if (!window || until === undefined) return false;
    if (this.#inherited.has(id)) this.#undertake(id, stillStoppedUntil(window, plan, until, stage), rule);
    else if (isOpen(window, stage)) this.#undertake(id, until, rule);
    return isOpen(window, stage);
  }

  /** Puts a step's hold on record. Returns whether an object that is already there has to be patched. */
  async #plan(step: Step, stage: number): Promise<boolean> {
    const { item } = step;
    const wanted = this.shop.items.read(item);
    const patch = this.#patchAskedFor(step, wanted, stage);
    if (!patch || step.action === "fail") return false;
    if (writes(step)) {
      const { held } = this.#enter(item, wanted, patch);
      this.#patches.set(step, held);
      return step.live !== undefined && !hasValuesOf(this.shop.live.read(step.live), held);
    }
    const raw = await this.shop.cluster.get(item);
    if (!raw) return false;
    return !hasValuesOf(raw.view, this.#enter(item, this.#trueForm(item.id, parseObject(raw.bytes)), patch).held);
  }

  #patchAskedFor(step: Step, object: KubeObject, stage: number): JsonMap | undefined {
    const { id, type, hold, controls } = step.item;
    const patches: JsonMap[] = [];
    if (hold && step.heldUntil !== undefined) {
      this.#undertake(id, step.heldUntil);
      patches.push(hold);
    }
    const stopping = controls.filter((rule) => this.#stops({ id, rule, type, object }, stage));
    // A new controller starts with its stage at the earliest: until then a migration can still give up.
    const isNewController = controls.length > 0 && step.action === "create";
    if (isNewController || this.#inherited.has(id)) for (const rule of controls) this.#undertake(id, stage, rule);
    if (isNewController || stopping.length > 0) patches.push(SCALED_DOWN);
    // A write must not end a hold that is in force, whatever the rules of this run.
    if (writes(step) && this.record.holds.has(id)) patches.push({});
    return patches.length > 0 ? patches.reduce(combinePatches) : undefined;
  }

  #trueForm(id: string, live: KubeObject): KubeObject {
    const earlier = this.record.holds.get(id);
    if (earlier) unhold(live, earlier);
    return live;
  }

  /** Adds to an earlier hold, whose fields would otherwise keep their held values for good. */
  #enter({ id, version }: { id: string; version: string }, truth: KubeObject, patch: JsonMap): RecordedHold {
    const earlier = this.record.holds.get(id);
    const hold = holdOn(id, version, truth, combinePatches(earlier?.held ?? {}, patch));
    // What was migrated away may be live elsewhere for as long as it is held here.
    const keepsState = earlier && (earlier.movedTo !== undefined || !this.#duties.has(id));
    const state = keepsState ? earlier.state : this.options.handOver ? "arriving" : "restoring";
    const entry = { ...hold, state, ...(earlier?.movedTo ? { movedTo: earlier.movedTo } : {}) };
    this.record.holds.set(id, entry);
    return entry;
  }

  #undertake(id: string, until: number, rule?: ControllerRule): void {
    const duty = upsert(this.#duties, id, () => ({ until, controls: new Set<ControllerRule>() }));
    duty.until = Math.max(duty.until, until);
    if (rule) duty.controls.add(rule);
  }

  async #impose(id: string): Promise<void> {
    const { cluster, plan } = this.shop;
    const [hold, step] = [this.record.holds.get(id) as RecordedHold, plan.steps.get(id)];
    try {
      const held = await impose(cluster, hold);
      // With kubestow among its managers, `helm rollback` would conflict.
      if (!step || !writes(step))
        await setOwnership(cluster, addressOf(hold), held, (live) => withClaims(fieldManagersOf(live), hold.claims));
    } catch (error) {
      const hint = "mend the cause and run again, or undo the holds so far with `kubestow release --force`";
      throw new KubestowError("hold-failed", `cannot hold ${id}: ${failureOf(error).message}`, { hint });
    }
  }
}
