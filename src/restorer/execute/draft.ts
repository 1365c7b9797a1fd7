import { cloneJson, type JsonMap } from "../../json/json.js";
import { applyMergePatch } from "../../json/merge-patch.js";
import { kindRule, overridesFor } from "../../kinds/index.js";
import type { Override } from "../../kinds/rule.js";
import type { FieldsEntry, KubeObject } from "../../model/object.js";
import type { PlanInput } from "../plan/decide.js";
import { statusFor } from "../plan/status.js";
import type { Step } from "../plan/step.js";
import { bodyOf, relink } from "../plan/wanted.js";
import type { UidLink } from "../prepare/item.js";
import { nextChange } from "./generation.js";
import { archivedOwners } from "./ownership.js";

/** What one attempt sends for an object. It is made anew each time, so that no body is kept between attempts. */
export class Draft {
  /** The archived object, with the UIDs that are known by now. */
  readonly wanted: KubeObject;
  readonly unresolved: UidLink[];

  constructor(
    private readonly step: Step,
    private readonly input: Pick<PlanInput, "items" | "rules">,
    uidOf: (id: string) => string | undefined,
  ) {
    this.wanted = input.items.read(step.item);
    this.unresolved = relink(this.wanted, step.item.uidLinks, uidOf);
  }

  /** The body that creates the object, or that replaces `live`. */
  body(
    live: KubeObject | undefined,
    fallbacks: readonly Override[],
    hold: JsonMap | undefined,
  ): { body: KubeObject; overrides: Override[] } {
    const overrides = [...overridesFor(this.step.item.resource, this.wanted, live), ...fallbacks];
    const generation = (live?.metadata.generation ?? 0) + 1;
    const body = bodyOf(this.wanted, overrides, this.step.serving.hasStatus ? undefined : this.status(generation));
    const patches = [hold, this.meanwhile(live), this.nextChange(live)].filter((patch) => patch !== undefined);
    if (patches.length === 0) return { body, overrides };
    const held = cloneJson(body);
    for (const patch of patches) applyMergePatch(held, patch);
    return { body: held, overrides };
  }

  status(generation = 1): JsonMap | undefined {
    return statusFor(this.step, this.wanted, generation, this.input.rules);
  }

  /** The patch that keeps Kubernetes' controller away until the status is written, unless `live` has that already. */
  meanwhile(live?: KubeObject): JsonMap | undefined {
    const rule = kindRule(this.step.item.resource);
    return live && rule.status?.(live) ? undefined : rule.status?.(this.wanted)?.meanwhile;
  }

  /** For an object that must get its archived generation back: what to set next on `live`. */
  nextChange(live?: KubeObject): JsonMap | undefined {
    return nextChange(this.input.rules, this.step.item.type, this.wanted, live?.metadata.generation ?? 0);
  }

  owners(getsStatus: boolean): FieldsEntry[] {
    return archivedOwners(this.wanted, getsStatus && this.status() !== undefined);
  }
}
