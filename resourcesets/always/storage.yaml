# Storage systems, and operators that keep data or backups. Claims, volumes and their snapshots are in src/kinds.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  skip:
    - resources: [volumegroupsnapshots.groupsnapshot.storage.k8s.io]
      fields: spec.source.selector?
      why: &anew It would ask for a new snapshot
    - resources: [volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io]
      fields: spec.source.volumeHandles?
      why: *anew

  sorts:
    - match: &data
        resources:
          - "{volumegroupsnapshots,volumegroupsnapshotcontents}.groupsnapshot.storage.k8s.io"
          - "{objectbucketclaims,objectbuckets}.objectbucket.io"
          - "{bucketclaims,buckets}.objectstorage.k8s.io"
          - backingimages.longhorn.io
          - "*.ceph.rook.io"
          - "storageclusters.{ocs.openshift.io,core.libopenstorage.org}"
          - "{lvmvolumes,lvmsnapshots}.local.openebs.io"
          - "{zfsvolumes,zfssnapshots}.zfs.openebs.io"
          - "{cstorvolumes,cstorvolumeconfigs,cstorvolumereplicas,cstorpoolclusters}.cstor.openebs.io"
          - "{diskpools,jivavolumes}.openebs.io"
          - logicalvolumes.topolvm.io
          - directpvvolumes.directpv.min.io
          - "{tridentvolumes,tridentsnapshots}.trident.netapp.io"
        except: [{ resources: [cephcosidrivers.ceph.rook.io], why: It only installs a driver }]
      sort: handle
      unheld: true
      why: It stands for stored data, or for access to it
    # Longhorn gives new, empty replicas to a Volume that has none, so they stay behind together.
    - match:
        resources: ["{replicas,engines,enginefrontends,snapshots,volumeattachments,sharemanagers}.longhorn.io"]
      sort: source
      why: &replicas Longhorn keeps the data on the source cluster's nodes
    - { match: { resources: [volumes.longhorn.io] }, sort: source, disk: true, why: *replicas }

  # Where an operator owns its claims, the check of what goes by cascade finds them. These may delete them unasked.
  neverPrune:
    - resources:
        - postgresqls.acid.zalan.do
        - "{perconaxtradbclusters.pxc,perconaservermongodbs.psmdb,perconaservermysqls.ps,perconapgclusters.pgv2}.percona.com"
        - clickhouseinstallations.clickhouse.altinity.com
        - cassandradatacenters.cassandra.datastax.com
        - k8ssandraclusters.k8ssandra.io
        - "{redis,redisclusters,redisreplications}.redis.redis.opstreelabs.in"
        - "{clusters,components}.apps.kubeblocks.io"
        - "*.kubedb.com"
      except: [{ resources: ["*.*.kubedb.com"], why: They are not databases }]
      why: Its operator can delete its claims with it

  copies:
    - { match: *data, skip: true, why: "It stands for the original's data, which deleting the copy could destroy" }

    - match:
        resources:
          - "schedules.{velero,k8up}.io"
          - backups.resources.cattle.io
          - scheduledbackups.postgresql.cnpg.io
          - "{backups,physicalbackups}.k8s.mariadb.com"
      skip: true
      why: &backups It would write to the original's backups, or delete them
    - match: { resources: [backupstoragelocations.velero.io] }
      park: { spec: { accessMode: ReadOnly } }
      why: *backups
    - match: { resources: [replicationsources.volsync.backube] }
      park: { spec: { paused: true } }
      why: *backups
    - match:
        resources:
          - clusters.postgresql.cnpg.io
          - "{perconaxtradbclusters.pxc,perconaservermongodbs.psmdb,perconaservermysqls.ps}.percona.com"
      remove: [spec.backup]
      why: *backups
    - match: { resources: [clusters.postgresql.cnpg.io], fields: "spec.plugins[].name=barman-cloud.cloudnative-pg.io" }
      remove: [spec.plugins]
      why: *backups
    # A repository cannot be dropped from these: the rest of the spec refers to it.
    - match:
        resources: [postgresclusters.postgres-operator.crunchydata.com, perconapgclusters.pgv2.percona.com]
        except:
          - fields: >-
              spec.backups.pgbackrest.repos[].s3=,
              spec.backups.pgbackrest.repos[].gcs=,
              spec.backups.pgbackrest.repos[].azure=
      skip: true
      why: *backups
