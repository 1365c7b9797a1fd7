# Kubernetes' own kinds. What a rule cannot say about them is in src/kinds.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  holds:
    - match: { resources: [cronjobs.batch] }
      merge: { spec: { suspend: true } }
      why: A job would run against half-restored state, or in both clusters at once

  skip:
    - resources: [jobs.batch]
      fields: >-
        spec.template.metadata.labels["app.kubernetes.io/name"]=kubestow,
        metadata.ownerReferences[].kind=CronJob,
        status.active?
      why: It is a scheduled run of kubestow, such as the one that made this archive

  sorts:
    - match: { resources: [persistentvolumes., volumesnapshotcontents.snapshot.storage.k8s.io] }
      sort: handle
      why: Deleting one can destroy the data on a disk

  neverPrune:
    - resources:
        - "{persistentvolumeclaims,persistentvolumes}."
        - "{volumesnapshots,volumesnapshotcontents}.snapshot.storage.k8s.io"
      why: Deleting one can destroy the data on a disk
    - resources: [statefulsets.apps]
      fields: spec.persistentVolumeClaimRetentionPolicy.whenDeleted=Delete,spec.volumeClaimTemplates[]?
      why: Its claims would be deleted with it
