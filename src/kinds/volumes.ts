import { getAt } from "../json/path.js";
import { annotation, filledByTarget, type KindRule, keptFromTarget, leftToTarget } from "./rule.js";

const BINDS_ANEW = "the volume and its claim bind anew, by name";

export const persistentVolume: KindRule = {
  resources: ["persistentvolumes"],
  overrides(volume, live) {
    if (getAt(volume, ["spec", "claimRef"]) === undefined) {
      return keptFromTarget(live, "the target has bound it", [
        ["spec", "claimRef"],
        annotation("pv.kubernetes.io/bound-by-controller"),
      ]);
    }
    return leftToTarget(live, BINDS_ANEW, [
      ["spec", "claimRef", "uid"],
      ["spec", "claimRef", "resourceVersion"],
    ]);
  },
};

export const persistentVolumeClaim: KindRule = {
  resources: ["persistentvolumeclaims"],
  precedesOwner: true,
  overrides(claim, live) {
    const fillable = [
      ["spec", "volumeName"],
      ["spec", "storageClassName"],
      annotation("pv.kubernetes.io/bound-by-controller"),
      annotation("volume.kubernetes.io/storage-provisioner"),
      annotation("volume.beta.kubernetes.io/storage-provisioner"),
    ];
    return [
      // A claim that says it is bound, to a volume that does not say so yet, is declared lost.
      ...leftToTarget(live, BINDS_ANEW, [annotation("pv.kubernetes.io/bind-completed")]),
      ...leftToTarget(live, "it names a node of the source", [annotation("volume.kubernetes.io/selected-node")]),
      ...filledByTarget(claim, live, fillable),
    ];
  },
};
