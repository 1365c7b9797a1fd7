# Objects that stand for real machines and clusters.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  sorts:
    - match:
        resources:
          - "{clusters,machines,machinesets,machinedeployments,machinepools}.cluster.x-k8s.io"
          - "*.{controlplane,infrastructure}.cluster.x-k8s.io"
        except: [&passive { resources: ["*{templates,identities}.*.cluster.x-k8s.io"] }]
      sort: handle
      why: Cluster API makes and deletes real machines for it
    - match: { resources: [machines.cluster.x-k8s.io, "*machines.infrastructure.cluster.x-k8s.io"] }
      sort: handle
      fields: [spec.providerID]
      why: It stands for a real machine
    - match: &hosts { resources: [baremetalhosts.metal3.io] }
      sort: handle
      fields: [spec.bootMACAddress]
      why: It stands for a real server
    - match: &rancher
        resources:
          - "{clusters,nodes,nodepools}.management.cattle.io"
          - clusters.provisioning.cattle.io
          - "{rkeclusters,rkecontrolplanes,custommachines,etcdsnapshots}.rke.cattle.io"
          - "*machines.rke-machine.cattle.io"
          - "*clusterconfigs.{aks,eks,gke,ali}.cattle.io"
          - machineinventories.elemental.cattle.io
        except:
          - { resources: ["clusters.*"], names: [local], why: &local Every Rancher has the cluster that it runs in }
          - { namespaces: [local], why: *local }
      sort: handle
      why: Rancher manages a real cluster, machine or snapshot for it
    - match: &hive { resources: [clusterdeployments.hive.openshift.io] }
      sort: handle
      why: Hive manages a real cluster for it
    - match: &managed
        resources: [managedclusters.cluster.open-cluster-management.io]
        except: [&hub { except: [{ labels: "local-cluster!=true", except: [{ names: [local-cluster] }] }] }]
      sort: handle
      why: The hub imports a real cluster for it, which takes that from any other hub
    - match: { <<: *hub, resources: [managedclusters.cluster.open-cluster-management.io] }
      sort: source
      why: &hubItself It stands for the source hub itself
    - match: { namespaces: [local-cluster], resources: ["*.open-cluster-management.io"] }
      sort: source
      why: *hubItself
    - match: { namespaces: [local-cluster], resources: [secrets.], names: [local-cluster-import, auto-import-secret] }
      sort: source
      why: *hubItself
    - match: &kamaji { resources: [tenantcontrolplanes.kamaji.clastix.io] }
      sort: handle
      why: Kamaji keeps a cluster's data in a datastore for it
    - match: &others
        resources: ["{hostedclusters,nodepools}.hypershift.openshift.io", shoots.core.gardener.cloud]
      sort: handle
      unheld: true
      why: It stands for a real cluster or its machines
    - match: { resources: [globalrolebindings.management.cattle.io] }
      sort: application
      why: A built-in role owns it, and that is left for Rancher to make

  holds:
    - match: &cluster { resources: [clusters.cluster.x-k8s.io] }
      merge: &paused { spec: { paused: true } }
      why: The controllers would replace machines that are not restored yet; this pauses all of a cluster's objects
    - match: *hosts
      merge: &hostPaused { metadata: { annotations: { baremetalhost.metal3.io/paused: "true" } } }
      why: A host that is seen without its status gets wiped
    - match: *hive
      merge: &hivePaused { metadata: { annotations: { hive.openshift.io/reconcile-pause: "true" } } }
      why: Two hubs would manage one cluster
    - match: *managed
      merge: { metadata: { annotations: { import.open-cluster-management.io/disable-auto-import: "" } } }
      why: Two hubs would import one cluster
    - match: *kamaji
      merge: &kamajiPaused { metadata: { annotations: { kamaji.clastix.io/paused: "true" } } }
      why: Kamaji would make new certificates for those that are not restored yet

  uids:
    - { match: *kamaji, path: spec.dataStoreSchema, keep: true, why: &schema The cluster's data lies under this name }
    - { match: *kamaji, path: spec.dataStoreUsername, keep: true, why: *schema }
    - { match: *kamaji, path: status.storage.setup, keep: true, why: *schema }

  identities:
    - match: *cluster
      by:
        - { resource: secrets, name: "{value}-ca", path: data.* }
        - { path: spec.controlPlaneEndpoint.* }
      why: It is another cluster of that name, such as the target itself, and would lose its authority and its machines

  boundToUid:
    - resources: [clusters.cluster.x-k8s.io]
      fields: spec.infrastructureRef.kind=DOCluster
      why: >-
        DigitalOcean's provider finds the control plane by a tag with the Cluster's UID, so put the new UID into the tags
        of its control plane droplets and its load balancer

  neverPrune:
    - resources: [nodepools.karpenter.sh]
      why: Karpenter would delete its nodes, and their local disks with them

  recreated:
    - resources: [clusterresourcesetbindings.addons.cluster.x-k8s.io]
      why: A ClusterResourceSet ignores a Cluster's pause, and applies its add-ons again where this is missing

  copies:
    - match: *cluster
      park: *paused
      # Their controllers put them back at once. `clusterctl move` deletes paused objects that have them, too.
      finalizers: &pausable [cluster.x-k8s.io, "*.cluster.x-k8s.io"]
      why: &machines Cluster API would manage the original's machines
    # Each has its own mark, so that it stays paused when its Cluster is deleted first.
    - match:
        resources: ["*.cluster.x-k8s.io"]
        except:
          - *cluster
          - *passive
          - resources:
              - "{clusterclasses,machinedrainrules}.cluster.x-k8s.io"
              - "*.{clusterctl,operator,runtime}.cluster.x-k8s.io"
      park: { metadata: { annotations: { cluster.x-k8s.io/paused: "true" } } }
      finalizers: *pausable
      why: *machines
    - match: *hosts
      park: *hostPaused
      why: Metal3 would power and wipe the original's server
    - match: { resources: [ironics.ironic.metal3.io] }
      skip: true
      why: It cannot be paused, and would answer the original's servers when they boot
    - match: *hive
      park: { <<: *hivePaused, spec: { preserveOnDelete: true } }
      why: Hive would manage the original's cluster
    - match: *kamaji
      park: *kamajiPaused
      why: Kamaji would run a second control plane on the original's data
    - { match: *managed, skip: true, why: The hub would take the cluster from the original }
    - { match: *rancher, skip: true, why: &unpaused "It cannot be paused, and would manage the original's machines" }
    - { match: *others, skip: true, why: *unpaused }
