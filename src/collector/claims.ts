import type { SavedSnapshot } from "../archive/format.js";
import type { Journal } from "../model/events.js";
import type { KubeObject, OwnerReference } from "../model/object.js";
import type { Taken } from "./harvest.js";

export type TakeSnapshots = (claims: KubeObject[]) => Promise<SavedSnapshot[]>;

/** The claims of a backup, whose data is in no archive. */
export class Claims {
  readonly #claims = new Map<string, KubeObject>();
  readonly #pods = new Set<string | undefined>();

  notice({ id, type, view }: Taken): void {
    if (type.resource === "persistentvolumeclaims") this.#claims.set(id, view);
    if (type.resource === "pods") this.#pods.add(view.metadata.uid);
  }

  /** Has their snapshots taken, if the backup takes any, and warns of the claims that are not meant to get one. */
  async saveData(take: TakeSnapshots | undefined, journal: Journal): Promise<SavedSnapshot[] | undefined> {
    const isAbsentPod = ({ apiVersion, kind, uid }: OwnerReference) =>
      apiVersion === "v1" && kind === "Pod" && !this.#pods.has(uid);
    const lasting: KubeObject[] = [];
    for (const [id, claim] of this.#claims) {
      const owners = claim.metadata.ownerReferences ?? [];
      const isEphemeral = owners.length > 0 && owners.every(isAbsentPod);
      const why = isEphemeral ? "it goes with its pod, and is not restored" : "--snapshot-volumes takes a snapshot";
      if (take && !isEphemeral) lasting.push(claim);
      else journal.warn("volume-data", `${id}: the claim is saved, but the data in its volume is not; ${why}`, id);
    }
    return take?.(lasting);
  }
}
