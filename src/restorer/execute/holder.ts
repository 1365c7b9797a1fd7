import pMap from "p-map";
import { impose, lift } from "../../holds/apply.js";
import { awaitStopped, type Controller, findControllers } from "../../holds/controllers.js";
import { type Hold, hasValuesOf, holdOn, SCALED_DOWN, unhold } from "../../holds/hold.js";
import type { HoldRecord } from "../../holds/record.js";
import type { Discovery } from "../../model/cluster.js";
import { reachable } from "../../model/collections.js";
import { KubestowError } from "../../model/errors.js";
import { SECRETS } from "../../model/id.js";
import type { JsonMap } from "../../model/json.js";
import { combinePatches } from "../../model/merge-patch.js";
import { type KubeObject, parseObject } from "../../model/object.js";
import type { ResourceType } from "../../model/resource-type.js";
import type { ControllerRule } from "../../resourceset/restore-schema.js";
import { dependentsFinder } from "../plan/dependencies.js";
import { manages, stoppedUntil } from "../plan/holding.js";
import { type Step, writes } from "../plan/step.js";
import { failureOf } from "./failure.js";
import type { Workshop } from "./object-writer.js";

/** A hold that this run answers for. */
interface Duty {
  until: number;
  /** The rules by which it is a controller. */
  controls: Set<ControllerRule>;
}

/** Keeps controllers off the objects of a stage until these are whole. Nothing is held before it is on record. */
export class Holder {
  readonly #duties = new Map<string, Duty>();
  readonly #patches = new Map<Step, JsonMap>();

  constructor(
    private readonly shop: Workshop,
    private readonly record: HoldRecord,
    private readonly discovery: Discovery,
    private readonly signal: AbortSignal | undefined,
  ) {}

  /** What a step's object is written with. */
  patchFor = (step: Step): JsonMap | undefined => this.#patches.get(step);

  async begin(stage: number): Promise<void> {
    const { cluster, plan, journal } = this.shop;
    const controllers = await this.#controllersToStop(stage);
    const toImpose = new Set(controllers.map(({ id }) => id));
    for (const { id, version, object } of controllers)
      this.#enter(holdOn(id, version, this.#trueForm(id, object), SCALED_DOWN));

    const steps = (plan.stages[stage]?.steps ?? []).filter(
      ({ item }) => !item.skip && (item.hold || item.controls.length > 0),
    );
    await pMap(steps, async (step) => (await this.#plan(step, stage)) && toImpose.add(step.item.id), {
      concurrency: cluster.concurrency,
    });
    if (toImpose.size === 0 && !steps.some((step) => this.#patches.has(step))) return;

    await this.record.save(cluster);
    await pMap(toImpose, (id) => this.#impose(id), { concurrency: cluster.concurrency });
    await Promise.all(controllers.map((controller) => awaitStopped(cluster, controller, journal, this.signal)));
  }

  /** The holds that end with this stage, and whose objects are whole. */
  due(stage: number): string[] {
    const { plan, ledger } = this.shop;
    const ending = [...this.#duties].filter(([id, { until }]) => until <= stage && this.record.holds.has(id));
    const failed = ending.length > 0 ? [...plan.steps.values()].filter((step) => ledger.hasFailed(step)) : [];
    const broken = failed.length > 0 ? reachable(failed, dependentsFinder(plan.steps)) : new Set<Step>();
    const isWhole = ([id, { controls }]: [string, Duty]) => {
      const step = plan.steps.get(id);
      if (step && step.stage <= stage && !ledger.resultOf(step)) return false;
      // One that never arrived has nothing to keep held.
      if (step && broken.has(step)) return ledger.uidOf(id) === undefined && controls.size === 0;
      return ![...controls].some((rule) => failed.some((one) => manages(rule, one)));
    };
    return ending.filter(isWhole).map(([id]) => id);
  }

  /** Objects first, so that a controller wakes up to the true state. */
  async release(ids: readonly string[]): Promise<void> {
    if (ids.length === 0) return;
    const { cluster } = this.shop;
    for (const isController of [false, true]) {
      const now = ids.filter((id) => Boolean(this.#duties.get(id)?.controls.size) === isController);
      await pMap(now, (id) => this.#lift(id), { concurrency: cluster.concurrency });
    }
    await this.record.save(cluster);
  }

  /** Marks holds as left on purpose, so that `release` needs no force for them. */
  async keep(ids: readonly string[]): Promise<void> {
    for (const id of ids) Object.assign(this.record.holds.get(id) ?? {}, { state: "kept" });
    if (ids.length > 0) await this.record.save(this.shop.cluster);
  }

  async #controllersToStop(stage: number): Promise<Controller[]> {
    const windows = this.shop.plan.controllers.filter(
      ({ from, until }) => stage <= until && (this.record.holds.size > 0 || stage >= (from ?? until + 1)),
    );
    const found = await findControllers(
      this.shop.cluster,
      this.discovery,
      windows.map(({ rule }) => rule),
    ).catch((error: unknown) => {
      throw new KubestowError("hold-failed", `cannot look for the controllers to stop: ${failureOf(error).message}`);
    });
    return found.filter(({ id, rule, type, object }) => this.#stops(id, rule, type, object, stage));
  }

  /** Whether a rule stops this controller in this stage. If so, or if it is still stopped, takes on its release. */
  #stops(id: string, rule: ControllerRule, type: ResourceType, object: KubeObject, stage: number): boolean {
    const { controllers, stages } = this.shop.plan;
    const window = controllers.find((one) => one.rule === rule);
    const until = window && stoppedUntil(window, type, object, stages, stage);
    const stops = until !== undefined && stage >= (window?.from ?? until + 1);
    if (until !== undefined && (stops || this.record.holds.has(id))) this.#undertake(id, until, rule);
    return stops;
  }

  /** Puts a step's hold on record. Returns whether an object that is already there has to be patched. */
  async #plan(step: Step, stage: number): Promise<boolean> {
    const { item, heldUntil } = step;
    const wanted = this.shop.items.read(item);
    const stops = item.controls.filter((rule) => this.#stops(item.id, rule, item.type, wanted, stage)).length > 0;
    const own = heldUntil === undefined ? undefined : item.hold;
    if (heldUntil !== undefined) this.#undertake(item.id, heldUntil);
    const patch = stops ? combinePatches(own ?? {}, SCALED_DOWN) : own;
    if (!patch || step.action === "fail") return false;
    if (item.resource === SECRETS && (patch.data || patch.stringData)) {
      throw new KubestowError("hold-failed", `a hold may not set the data of ${item.id}: its record is not secret`);
    }

    const raw = writes(step) ? undefined : await this.shop.cluster.get(item);
    const truth = raw ? this.#trueForm(item.id, parseObject(raw.bytes)) : wanted;
    if (raw || writes(step)) this.#enter(holdOn(item.id, item.version, truth, patch));
    if (writes(step)) this.#patches.set(step, patch);
    const live = raw?.view ?? (step.live && this.shop.live.read(step.live));
    return live !== undefined && !hasValuesOf(live, patch);
  }

  #trueForm(id: string, live: KubeObject): KubeObject {
    const earlier = this.record.holds.get(id);
    if (earlier) unhold(live, earlier);
    return live;
  }

  #enter(hold: Hold): void {
    this.record.holds.set(hold.id, { ...hold, state: "restoring" });
  }

  #undertake(id: string, until: number, rule?: ControllerRule): void {
    const duty = this.#duties.get(id) ?? { until, controls: new Set() };
    duty.until = Math.max(duty.until, until);
    if (rule) duty.controls.add(rule);
    this.#duties.set(id, duty);
  }

  async #impose(id: string): Promise<void> {
    await impose(this.shop.cluster, this.record.holds.get(id) as Hold).catch((error: unknown) => {
      const hint = "mend the cause and run again, or undo the holds so far with `kubestow release --force`";
      throw new KubestowError("hold-failed", `cannot hold ${id}: ${failureOf(error).message}`, { hint });
    });
  }

  async #lift(id: string): Promise<void> {
    const { cluster, plan, ledger, journal } = this.shop;
    try {
      await lift(cluster, this.record.holds.get(id) as Hold);
      this.record.holds.delete(id);
      this.#duties.delete(id);
    } catch (error) {
      const reason = `it cannot be released: ${failureOf(error).message}`;
      const step = plan.steps.get(id);
      if (step && writes(step)) ledger.settle(step, "failed", reason);
      else journal.gap("release-failed", `${id}: ${reason}`, id);
    }
  }
}
