# Tools that keep objects in line with a source of their own. This holds for every set: it drives `preserve`, the
# guards of --prune and `drop`, the warnings about rewrites, how a hold is kept from being undone, and which managers stay
# held when one of their objects fails.
managers:
  - resource: kustomizations.kustomize.toolkit.fluxcd.io
    nameLabel: kustomize.toolkit.fluxcd.io/name
    namespaceLabel: kustomize.toolkit.fluxcd.io/namespace
    inventory: { path: "status.inventory.entries[].id", format: "{namespace}_{name}_{group}_{kind}" }
    reverts: Flux will set it back to what Git says, so change it there too
    suspended: spec.suspend=true
    spares:
      - labels: kustomize.toolkit.fluxcd.io/prune=disabled
      - fields: metadata.annotations["kustomize.toolkit.fluxcd.io/prune"]=disabled
      - fields: metadata.annotations["kustomize.toolkit.fluxcd.io/reconcile"]=disabled
    advice: "annotate them with kustomize.toolkit.fluxcd.io/prune: disabled"
    leaveAlone:
      fieldManager: kustomize-controller
      merge: { metadata: { annotations: { kustomize.toolkit.fluxcd.io/reconcile: disabled } } }
    disarm:
      - when: spec.prune=true
        merge: { spec: { prune: false } }
      # With these two policies, deleting the Kustomization deletes its objects whatever spec.prune says.
      - when: spec.deletionPolicy=Delete
        merge: { spec: { deletionPolicy: Orphan } }
      - when: spec.deletionPolicy=WaitForTermination
        merge: { spec: { deletionPolicy: Orphan } }
      # A HelmRelease that rendered it, as Sylva's does, would set those fields back as drift.
      - when: metadata.managedFields[].manager=helm-controller,spec.prune=true
        merge: &noDrift { metadata: { annotations: { helm.toolkit.fluxcd.io/driftDetection: disabled } } }
      - when: >-
          metadata.managedFields[].manager=helm-controller,
          spec.deletionPolicy?,spec.deletionPolicy!=Orphan,spec.deletionPolicy!=MirrorPrune
        merge: *noDrift

  # No `disarm`: deleting a HelmRelease uninstalls it, and suspending it would stop its upgrades for good.
  - resource: helmreleases.helm.toolkit.fluxcd.io
    nameLabel: helm.toolkit.fluxcd.io/name
    namespaceLabel: helm.toolkit.fluxcd.io/namespace
    reverts: Flux will set it back at the release's next upgrade, so change its values too
    suspended: spec.suspend=true
    spares:
      - fields: metadata.annotations["helm.sh/resource-policy"]=keep
    # An uninstall goes by the release's manifest, not by the live object.
    ownAnnotation: helm.sh/resource-policy
    advice: "annotate them with helm.sh/resource-policy: keep in the chart, its values or a post-renderer"
    # This stops drift correction, but not an upgrade.
    leaveAlone:
      fieldManager: helm-controller
      merge: *noDrift

  # No `disarm`: it has no switch for pruning.
  - resource: resourcesets.fluxcd.controlplane.io
    nameLabel: resourceset.fluxcd.controlplane.io/name
    namespaceLabel: resourceset.fluxcd.controlplane.io/namespace
    inventory: { path: "status.inventory.entries[].id", format: "{namespace}_{name}_{group}_{kind}" }
    reverts: the Flux Operator will set it back to what its ResourceSet says, so change it there too
    suspended: metadata.annotations["fluxcd.controlplane.io/reconcile"]=disabled
    spares:
      - labels: fluxcd.controlplane.io/prune=disabled
      - fields: metadata.annotations["fluxcd.controlplane.io/prune"]=disabled
    advice: "annotate them with fluxcd.controlplane.io/prune: disabled"

# A change to the spec of one of these replaces machines.
rollouts:
  - resources: ["*templates.*.cluster.x-k8s.io", "*.rke-machine-config.cattle.io"]
    why: machines that were made from the old template may be replaced
  - resources: ["*.controlplane.cluster.x-k8s.io", "{machinedeployments,machinepools}.cluster.x-k8s.io"]
    why: Cluster API replaces the nodes whose configuration no longer matches
