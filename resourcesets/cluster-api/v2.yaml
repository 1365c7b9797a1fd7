apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: cluster-api
spec:
  version: 2
  description: Cluster API's clusters for any provider, all that clusterctl move takes; run clusterctl init in the target first
  carriesControllers: false
  product: [{ resources: [clusters.cluster.x-k8s.io] }]

  include:
    - resources: ["*.cluster.x-k8s.io"]
      except:
        - resources: ["*.{clusterctl,operator}.cluster.x-k8s.io"]
          why: They record which providers are installed, and the target has its own
      why: Clusters, classes, machines, add-ons, and the objects of the providers that use these groups
    - resources: ["*.metal3.io"]
      except: [{ resources: &ironics [ironics.ironic.metal3.io], why: The target has its own Ironic }]
      why: Bare-metal hosts and their addresses, which no Cluster owns
    - resources: &core [secrets., configmaps.]
      labels: cluster.x-k8s.io/cluster-name
      why: A cluster's authorities, kubeconfig and bootstrap data
    # clusterctl honours two labels, on an object or on its CRD.
    - { crdLabels: &move clusterctl.cluster.x-k8s.io/move, why: Its provider marks the kind for moving }
    - { crdLabels: &hierarchy clusterctl.cluster.x-k8s.io/move-hierarchy, why: Its provider marks the kind for moving }
    - { resources: *core, labels: *move, why: Marked for moving }
    - { resources: *core, labels: *hierarchy, why: Marked for moving }
    - { crdLabels: &installed clusterctl.cluster.x-k8s.io, labels: *move, why: Marked for moving }
    - { crdLabels: *installed, labels: *hierarchy, why: Marked for moving }

  dependents:
    - { resources: *core, why: Made for an object that moves }
    - { crdLabels: *installed, why: A provider's object that belongs to one that moves }
    - {
        resources: ["*.k-orc.cloud", "*.azure.com"],
        why: Cloud resources that a provider manages through another operator,
      }

  # v1beta1 gives a reference an apiVersion and a namespace, v1beta2 an apiGroup; `kindFrom` reads both.
  references:
    - from: &cluster { resources: [clusters.cluster.x-k8s.io] }
      path: spec.infrastructureRef
      kindFrom: kind
      namespaceFrom: namespace
      why: The cluster's network and load balancer
    - { from: *cluster, path: spec.controlPlaneRef, kindFrom: kind, namespaceFrom: namespace, why: Its control plane }
    - {
        from: *cluster,
        path: spec.topology.classRef,
        to: &classes clusterclasses.cluster.x-k8s.io,
        namespaceFrom: namespace,
        why: Its class,
      }
    - {
        from: *cluster,
        path: spec.topology.class,
        to: *classes,
        namespaceFrom: classNamespace,
        why: Its class in v1beta1,
      }
    # Tied by name alone. One that a user supplied has no owner and no label.
    - {
        from: *cluster,
        path: metadata.name,
        name: "{value}-kubeconfig",
        to: secrets,
        optional: true,
        why: The way into the cluster,
      }
    - { from: *cluster, path: metadata.name, name: "{value}-ca", to: secrets, optional: true, why: Its authority }
    - {
        from: *cluster,
        path: metadata.name,
        name: "{value}-etcd",
        to: secrets,
        optional: true,
        why: Its etcd authority,
      }
    - {
        from: *cluster,
        path: metadata.name,
        name: "{value}-proxy",
        to: secrets,
        optional: true,
        why: Its front proxy authority,
      }
    - {
        from: *cluster,
        path: metadata.name,
        name: "{value}-sa",
        to: secrets,
        optional: true,
        why: Its token signing key,
      }
    - {
        from: *cluster,
        path: metadata.name,
        name: "{value}-apiserver-etcd-client",
        to: secrets,
        optional: true,
        why: Its login to an external etcd,
      }

    - from: &templated { resources: ["{clusters,clusterclasses,machinehealthchecks}.cluster.x-k8s.io"] }
      path: spec.**.templateRef
      kindFrom: kind
      why: The templates of a class, and of remediation
    - {
        from: *templated,
        path: spec.**.remediationTemplate,
        kindFrom: kind,
        namespaceFrom: namespace,
        why: Remediation in v1beta1,
      }
    - {
        from: { resources: [*classes] },
        path: spec.**.ref,
        kindFrom: kind,
        namespaceFrom: namespace,
        why: A class's templates in v1beta1,
      }

    # A Machine has these under spec, the others under spec.template.spec.
    - from: &machines
        resources: ["{machines,machinesets,machinedeployments,machinepools}.cluster.x-k8s.io"]
        except:
          - resources: [machinesets.cluster.x-k8s.io]
            fields: spec.replicas=0
            why: The templates of an old revision may be gone
      path: spec.**.infrastructureRef
      kindFrom: kind
      namespaceFrom: namespace
      why: The real machine or its template
    - {
        from: *machines,
        path: spec.**.bootstrap.configRef,
        kindFrom: kind,
        namespaceFrom: namespace,
        why: How a node joins,
      }
    - {
        from: *machines,
        path: spec.**.bootstrap.dataSecretName,
        to: secrets,
        optional: true,
        why: The rendered bootstrap data,
      }
    - from:
        resources:
          - "{machines,machinesets,machinedeployments,machinepools,machinehealthchecks}.cluster.x-k8s.io"
          - "{clusterresourcesetbindings.addons,ipaddressclaims.ipam}.cluster.x-k8s.io"
      path: spec.clusterName
      to: clusters.cluster.x-k8s.io
      why: Its cluster, whose pause holds it
    - from: { resources: [clusterresourcesets.addons.cluster.x-k8s.io] }
      path: spec.resources[]
      kindFrom: kind
      why: The manifests that it applies
    - {
        from: { resources: ["{ipaddressclaims,ipaddresses}.ipam.cluster.x-k8s.io"] },
        path: spec.poolRef,
        kindFrom: kind,
        why: The address pool,
      }
    - {
        from: { resources: [ipaddresses.ipam.cluster.x-k8s.io] },
        path: spec.claimRef,
        to: ipaddressclaims.ipam.cluster.x-k8s.io,
        why: Its claim,
      }
    - from: { resources: [extensionconfigs.runtime.cluster.x-k8s.io] }
      path: spec.clientConfig.service
      to: services
      namespaceFrom: namespace
      why: The extension's server

    # Providers follow conventions, so these go by shape.
    - from: &bootstrap { resources: ["*.{bootstrap,controlplane}.cluster.x-k8s.io"] }
      path: spec.**.files[].contentFrom.secret
      to: secrets
      why: A file for the nodes; clusterctl misses it when nothing owns it
    - { from: *bootstrap, path: "spec.**.users[].passwdFrom.secret", to: secrets, why: A password for the nodes }
    - from: { resources: ["*.controlplane.cluster.x-k8s.io"] }
      path: spec.**.infrastructureRef
      kindFrom: kind
      namespaceFrom: namespace
      why: The template of the control plane's machines
    - from: &infrastructure { resources: ["*.infrastructure.cluster.x-k8s.io"] }
      path: spec.**.customHAProxyConfigTemplateRef
      to: configmaps
      why: The configuration of Docker's load balancer
    - from: *infrastructure
      path: spec.**.identityRef
      where: type!=ClusterIdentity
      kindFrom: kind
      to: secrets
      namespaceFrom: namespace
      why: The login to the cloud
    - {
        from: *infrastructure,
        path: spec.clientSecret,
        to: secrets,
        namespaceFrom: namespace,
        optional: true,
        why: An identity's password,
      }
    - from: &providers { resources: ["*.{infrastructure,bootstrap,controlplane}.cluster.x-k8s.io"] }
      path: spec.**.secretRef
      to: secrets
      namespaceFrom: namespace
      optional: true
      why: A provider's Secret by its usual name
    - {
        from: *providers,
        path: spec.**.secretName,
        to: secrets,
        optional: true,
        why: A provider's Secret by its usual name,
      }

    - {
        from: &hosts { resources: [baremetalhosts.metal3.io] },
        path: spec.bmc.credentialsName,
        to: secrets,
        why: The login to the host's controller,
      }
    - {
        from: *hosts,
        path: spec.preprovisioningNetworkDataName,
        to: secrets,
        why: The host's network while it is inspected,
      }
    - { from: *hosts, path: spec.userData, to: secrets, namespaceFrom: namespace, optional: true, why: First-boot data }
    - {
        from: *hosts,
        path: spec.networkData,
        to: secrets,
        namespaceFrom: namespace,
        optional: true,
        why: First-boot data,
      }
    - { from: *hosts, path: spec.metaData, to: secrets, namespaceFrom: namespace, optional: true, why: First-boot data }

    - from: { resources: ["{ipclaims,ipaddresses}.ipam.metal3.io"] }
      path: spec.pool
      to: &pools ippools.ipam.metal3.io
      namespaceFrom: namespace
      optional: true
      why: The address pool
    - from: { resources: [ipclaims.ipam.metal3.io] }
      path: status.address
      to: ipaddresses.ipam.metal3.io
      namespaceFrom: namespace
      output: true
      why: A claim that arrives before its address is given another

  restore:
    requires:
      - match: &managed { resources: ["*.cluster.x-k8s.io", "*.metal3.io"] }
        runs:
          - { resources: [deployments.apps], labels: &provider cluster.x-k8s.io/provider }
          - { resources: [deployments.apps], namespaces: ["cap*-system"], names: ["cap*-controller-manager"] }
        per: *provider
        version: notOlder
        install: &init run `clusterctl init` or `clusterctl upgrade` in the target, with the source's providers and versions
      # clusterctl's record also has the providers that run outside the cluster.
      - match: *managed
        runs: [{ resources: [providers.clusterctl.cluster.x-k8s.io] }]
        per: *provider
        version: notOlder
        versionFrom: version
        install: *init
      - match: *hosts
        runs: [{ resources: [deployments.apps], names: ["*baremetal-operator{,-controller-manager}"] }]
        version: notOlder
        install: install the Bare Metal Operator in the target
      - match: *hosts
        runs: [{ resources: [deployments.apps, daemonsets.apps], names: ["{,*-}ironic{,-service}"] }]
        install: install Ironic in the target, and let only one of the two serve DHCP

    # Each rule needs a status or a deletion, so an object that no controller has seen passes.
    inFlight:
      - resources:
          - "{clusters,machines,machinesets,machinedeployments,machinepools}.cluster.x-k8s.io"
          - "*{clusters,machines,machinepools}.infrastructure.cluster.x-k8s.io"
          - &controlPlanes "*controlplanes.controlplane.cluster.x-k8s.io"
          - baremetalhosts.metal3.io
        fields: metadata.deletionTimestamp?
        why: It is being deleted, and what it stands for would be left running
      - { <<: *cluster, fields: status.phase=Pending, why: &unprovisioned Its infrastructure is not provisioned }
      - { <<: *cluster, fields: status.phase=Provisioning, why: *unprovisioned }
      - { <<: *cluster, fields: status.initialization.infrastructureProvisioned=false, why: *unprovisioned }
      - <<: *cluster
        fields: status.initialization.controlPlaneInitialized=false
        why: &uninitialized Its control plane is not initialized
      - <<: *cluster
        fields: status.conditions[type=ControlPlaneInitialized].status=False
        why: *uninitialized
      - <<: *cluster
        fields: spec.controlPlaneRef?,status.initialization?,status.initialization.controlPlaneInitialized!=true
        why: *uninitialized
      - resources: [machines.cluster.x-k8s.io]
        fields: status.*?,status.nodeRef.name=,status.phase!=Running
        why: It has no node yet
      - resources: &groups ["{machinedeployments,machinepools}.cluster.x-k8s.io", *controlPlanes]
        fields: status.**.conditions[type=RollingOut].status=True
        why: It is replacing its machines
      - { resources: *groups, fields: "status.**.conditions[type=ScalingUp].status=True", why: &scaling It is scaling }
      - { resources: *groups, fields: "status.**.conditions[type=ScalingDown].status=True", why: *scaling }
      - { <<: *hosts, fields: status.provisioning.state=provisioning, why: Its disk is being written }
      - { <<: *hosts, fields: status.provisioning.state=deprovisioning, why: Its disk is being wiped }

    sorts:
      - match: { resources: *ironics }
        sort: source
        why: It cannot be paused, and would start a second DHCP server; the target needs an Ironic of its own
      - match: &unpausedPools { resources: [*pools], fields: spec.clusterName= }
        sort: handle
        why: It gives out real addresses, and no pause stops that
    controllers:
      - resource: deployments.apps
        namespace: "*"
        name: "{,metal3-}ipam-controller-manager"
        manages: [*unpausedPools]
        why: A pool that names no Cluster ignores every pause, and would give out addresses that are in use
    parkWithout:
      - match:
          <<: *cluster
          except:
            - fields: spec.controlPlaneRef.kind!=KubeadmControlPlane,spec.controlPlaneRef.kind!=RKE2ControlPlane
            - fields: status.controlPlaneReady!=true,status.initialization.controlPlaneInitialized!=true
        kind: machines.cluster.x-k8s.io
        labels: cluster.x-k8s.io/cluster-name={metadata.name}
        why: Its control plane would initialise anew, beside the machines that still run
    holds:
      - match: *cluster
        merge: { spec: { paused: true } }
        why: The controllers would replace machines that are not restored yet; this pauses all of a cluster's objects
      - match: { resources: [*classes, clusterresourcesets.addons.cluster.x-k8s.io] }
        merge: { metadata: { annotations: { cluster.x-k8s.io/paused: "true" } } }
        why: They belong to no cluster, so no cluster's pause holds them
      - match: *hosts
        merge: { metadata: { annotations: { baremetalhost.metal3.io/paused: "true" } } }
        why: A host that is seen without its status gets wiped
    busy:
      - fields: metadata.annotations["clusterctl.cluster.x-k8s.io/block-move"]?
        why: Its provider has not finished pausing it
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: ["*.cluster.x-k8s.io", "*.metal3.io"]
        why: The target's providers came with their own CRDs and converters
      - labels: cluster.x-k8s.io/provider
        except: [{ resources: ["*.cluster.x-k8s.io"] }, { labels: cluster.x-k8s.io/cluster-name }]
        why: Part of a provider that the target runs
      - resources: [deployments.apps]
        namespaces: ["cap*-system"]
        why: A provider that the target runs
      - resources: [secrets.]
        names: ["*-webhook-service-cert"]
        why: The target's webhook serves this certificate
      - resources: [extensionconfigs.runtime.cluster.x-k8s.io]
        why: It trusts the certificate of the target's own extension
    neverPrune:
      - resources: ["*.cluster.x-k8s.io", "*.metal3.io", "*.k-orc.cloud", "*.azure.com"]
        why: Deleting one destroys real machines, or what a cluster that stays is built from
      - resources: *core
        labels: cluster.x-k8s.io/cluster-name
        why: A cluster that stays cannot be managed without its keys
