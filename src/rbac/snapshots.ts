import { unique } from "../model/collections.js";
import { CONTENTS, SNAPSHOT_CLASSES, SNAPSHOTS } from "../model/own-snapshots.js";
import { coversResource, type Grant } from "./grant.js";

const CLAIMS = "persistentvolumeclaims";

/** What it takes to snapshot the claims that these grants can read, and to remove those snapshots again. */
export function snapshotGrants(taken: readonly Grant[]): Grant[] {
  const places = unique(taken.filter(({ resource }) => coversResource(resource, CLAIMS)).map((one) => one.namespace));
  if (places.length === 0) return [];
  return [
    ...places.map((namespace) => ({
      resource: SNAPSHOTS,
      namespace,
      verbs: ["create", "delete", "get", "list", "patch"],
    })),
    { resource: CONTENTS, verbs: ["delete", "get", "list", "patch"] },
    { resource: SNAPSHOT_CLASSES, verbs: ["list"] },
    { resource: "persistentvolumes", verbs: ["get"] },
    // Retention spares a snapshot that a restored claim, in any namespace, is still waiting for.
    { resource: CLAIMS, verbs: ["get"] },
  ];
}
