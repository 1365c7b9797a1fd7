# How the output of `clusterctl move --to-directory` is restored. Only the references and restore rules are used.
apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: clusterctl
spec:
  description: The output of clusterctl move
  extends: [cluster-api]
  restore:
    # These give the final values. The holds of cluster-api keep both kinds paused until everything is in place.
    patches:
      - match: { resources: [clusters.cluster.x-k8s.io], fields: spec.paused=true }
        merge: { spec: { paused: null } }
        why: &why clusterctl saved it paused; it is unpaused at the end of the restore
      - match:
          resources: [clusterclasses.cluster.x-k8s.io]
          fields: metadata.annotations["cluster.x-k8s.io/paused"]?
        merge: { metadata: { annotations: { cluster.x-k8s.io/paused: null } } }
        why: *why
