# Requests for work that is done once, and the schedules that make them. A controller takes an object without status for
# a new request, and most kinds cannot be created with their status. Jobs are in src/kinds.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  skip:
    # Tekton's webhook refuses to pause a run that has started, and to change one that has finished.
    - resources: ["{pipelineruns,taskruns,customruns}.tekton.dev"]
      except:
        - fields: status.startTime=,status.completionTime=,status.conditions[].status=
        - fields: spec.status=PipelineRunPending
        - fields: spec.status=TaskRunPending
      why: &again It has run or was running, and the target would run it again
    - resources: [resolutionrequests.resolution.tekton.dev]
      why: It is a step of one run
    # A Workflow is created with its status, so one that has finished comes back as history.
    - resources: [workflows.argoproj.io]
      fields: status.phase!=
      except: [{ labels: workflows.argoproj.io/completed=true }, { fields: spec.suspend=true }]
      why: It was running, and the target would repeat the steps that have run since
    - resources: [operations.ops.crossplane.io]
      fields: status.conditions[]?
      why: *again
    - resources: [sqljobs.k8s.mariadb.com]
      fields: spec.schedule=,status.conditions[]?
      why: *again

    - resources:
        - "{restores,podvolumerestores,datadownloads}.velero.io"
        - restores.resources.cattle.io
        - restores.cluster.open-cluster-management.io
        - systemrestores.longhorn.io
        - virtualmachinerestores.snapshot.kubevirt.io
        - restores.k8up.io
        - restores.k8s.mariadb.com
        - "*restores.{pxc,psmdb,ps,pgv2}.percona.com"
      why: The target would run that restore again, over newer data
    - resources: [deletebackuprequests.velero.io, prunes.k8up.io]
      why: The target would delete backups
    - resources:
        - "{backups,backuprepositories,podvolumebackups}.velero.io"
        - "{backups,backupvolumes,backupbackingimages,systembackups}.longhorn.io"
      why: The target reads it from the backup store, and could take this one for a request to back up
    - resources:
        - datauploads.velero.io
        - "{backups,archives}.k8up.io"
        - backups.postgresql.cnpg.io
        - "*backups.{pxc,psmdb,ps,pgv2}.percona.com"
        - "{virtualmachinesnapshots,virtualmachinesnapshotcontents}.snapshot.kubevirt.io"
        - virtualmachinebackups.backup.kubevirt.io
      why: &backup The target would take a new backup under the old one's name
    - resources: [backups.resources.cattle.io, "{backups,physicalbackups}.k8s.mariadb.com"]
      fields: spec.schedule=
      why: *backup
    - resources:
        - "{downloadrequests,serverstatusrequests}.velero.io"
        - supportbundles.longhorn.io
        - checks.k8up.io
        - virtualmachineclones.clone.kubevirt.io
        - virtualmachineinstancemigrations.kubevirt.io
        - updaterequests.kyverno.io
      why: It asked the source to do something once

  sorts:
    - match:
        resources: [volumesnapshots.snapshot.storage.k8s.io]
        except:
          - fields: metadata.ownerReferences[].kind!=Backup,metadata.ownerReferences[].kind!=VirtualMachineSnapshotContent
      sort: application
      why: It has the data of a backup, although the request that owns it is not restored

  patches:
    - match: { resources: &applications [applications.argoproj.io], fields: "operation?" }
      merge: { operation: null }
      why: the sync that was asked for or under way is dropped
    # The next sync would resume this one, with its old revision.
    - match:
        resources: *applications
        except: [{ fields: "status.operationState.phase!=Running,status.operationState.phase!=Terminating" }]
      merge: { status: { operationState: null } }
      why: the sync that was under way is dropped

  holds:
    - match: { resources: [cronworkflows.argoproj.io, scheduledbackups.postgresql.cnpg.io] }
      merge: { spec: { suspend: true } }
      why: &schedule It would run against half-restored state, or in both clusters at once
    - match: { resources: [schedules.velero.io] }
      merge: { spec: { paused: true } }
      why: *schedule
    - match: { resources: ["{cronoperations,watchoperations}.ops.crossplane.io"] }
      merge: { metadata: { annotations: { crossplane.io/paused: "true" } } }
      why: *schedule
