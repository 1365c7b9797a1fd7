apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: rancher-full
spec:
  version: 2
  description: A Rancher management cluster with its Secrets; install Rancher with Helm after the restore
  carriesControllers: false
  # Rancher provisions through Cluster API, so its links and holds apply.
  borrows: [cluster-api@2]
  product:
    - resources: ["*.{management,provisioning,rke,fleet,turtles-capi}.cattle.io"]
      why: Rancher's kinds
    - { resources: [deployments.apps], namespaces: [cattle-system], names: [rancher], why: Rancher itself }

  include:
    # Rancher's own kinds
    - resources: ["*.{management,project,rancher,auditlog}.cattle.io"]
      why: Users, roles, settings, projects and the record of each downstream cluster
    - resources: ["*.{provisioning,rke,rke-machine,rke-machine-config}.cattle.io"]
      why: The RKE2 and K3s clusters that Rancher provisions
    - resources: ["*.cluster.x-k8s.io", "*.metal3.io"]
      except:
        - resources: ["*.{clusterctl,operator}.cluster.x-k8s.io"]
          why: They record which providers are installed, and Turtles installs them anew
      why: The Cluster API objects behind each provisioned cluster, and those of Turtles' clusters
    - resources: ["*.turtles-capi.cattle.io"]
      why: The Cluster API providers that Turtles installs; without them nothing manages their clusters
    - resources: ["*.{aks,ali,eks,gke}.cattle.io"]
      why: Clusters hosted by a cloud
    - resources: ["*.{fleet,gitjob}.cattle.io"]
      why: What Fleet deploys, and where
    - resources: ["*.elemental.cattle.io"]
      why: Elemental's hosts and their images
    - resources: ["{clusterrepos,uiplugins}.catalog.cattle.io", resourcesets.resources.cattle.io]
      why: Chart repositories, UI extensions and the backup operator's sets
    - resources: [customresourcedefinitions.apiextensions.k8s.io]
      names:
        - "*.{management,project,rancher,auditlog,catalog,resources,fleet,gitjob,elemental}.cattle.io"
        - "*.{provisioning,rke,rke-machine,rke-machine-config,aks,ali,eks,gke,turtles-capi}.cattle.io"
        - "*.cluster.x-k8s.io"
      why: Rancher expects all of its kinds, also those with no objects yet

    # Namespaces, and what Rancher keeps in them
    - resources: [namespaces.]
      names: &own ["{cattle,fleet}-*", "{c,p,u,user}-*", local, rancher-operator-system]
      why: Rancher keeps a namespace for each workspace, cluster, project and user
    - resources: [namespaces.]
      labels: app.kubernetes.io/managed-by=rancher
      why: A Fleet workspace can have any name
    - resources: [namespaces.]
      names: &local ["local-*"]
      except: [{ names: ["local-path-*"], why: A storage provisioner's }]
      why: The namespace of each project in Rancher's own cluster
    - resources: [serviceaccounts.]
      namespaces: *own
      except:
        - namespaces: &billing [cattle-system, cattle-csp-adapter-system]
          names: [rancher-csp-adapter]
          why: The billing adapter's chart brings its own
      why: The accounts of agents, users and operators
    - resources: ["{roles,rolebindings}.rbac.authorization.k8s.io"]
      namespaces: *own
      except: [{ namespaces: *billing, names: ["rancher-csp-adapter*"] }]
      why: Permissions within Rancher's namespaces
    - resources: [configmaps.]
      namespaces: [cattle-system, "cattle-fleet-*", "fleet-*"]
      why: The configuration of Rancher and Fleet
    - resources: [configmaps.]
      namespaces: ["c-m-*"]
      names: [provisioning-log]
      why: The provisioning history that the UI shows
    - resources: [configmaps.]
      namespaces: ["cattle-*"]
      labels: cattle.io/kind=kubeconfig
      why: The kubeconfigs that users have downloaded
    - resources: [secrets., configmaps.]
      namespaces: [cattle-tokens]
      why: Where the API ext.cattle.io keeps its tokens and kubeconfigs

    # Cluster-wide permissions
    - resources: [clusterroles.rbac.authorization.k8s.io]
      names:
        [
          "{cattle,fleet,c,p,u,user,local,project}-*",
          create-ns,
          gitjob,
          &operators "{aks,ali,eks,gke,elemental,rancher}-operator",
        ]
      why: The roles that Rancher derives from its templates, and those of its operators
    - resources: [clusterrolebindings.rbac.authorization.k8s.io]
      names: ["{cattle,fleet,gitjob,clusterrolebinding,crb,grb-u,globaladmin-user}-*", *operators]
      why: The grants of those roles

    # The operators that Rancher installs beside itself
    - resources: [deployments.apps]
      names: [&hosted "{aks,ali,eks,gke}-config-operator", "{elemental,rancher}-operator"]
      why: The operators of hosted and Elemental clusters
    - resources: [deployments.apps, services.]
      namespaces: &fleet ["cattle-fleet-*", "fleet-*"]
      names: ["fleet-*", gitjob]
      why: Fleet's controllers
    - resources: [priorityclasses.scheduling.k8s.io]
      names: [rancher-critical]
      why: Rancher's pods name it

    # Secrets. The references below find the others, whatever their names.
    - resources: [secrets.]
      namespaces: ["{cattle,c,p,u,user}-*", local]
      labels: owner!=helm
      except:
        - { namespaces: *billing, names: ["rancher-csp-adapter*", csp-adapter-cache] }
        - namespaces: [cattle-system]
          names: [bootstrap-secret]
          why: Rancher's chart makes it anew; it is taken only with a Deployment that needs it
      why: Cloud credentials, certificates, and the Secrets of clusters, projects and users
    - resources: [secrets.]
      namespaces: *local
      labels: management.cattle.io/project-scoped-secret
      why: The Secrets of projects in Rancher's own cluster
    - resources: [secrets.]
      namespaces: *fleet
      labels: fleet.cattle.io/managed=true,owner!=helm
      except: [{ names: ["import-token*"] }]
      why: Fleet's own Secrets, but for the import tokens that it issues anew
    - resources: [secrets.]
      labels: elemental.cattle.io/managed=true
      why: The plans and tokens of Elemental's hosts
    # By type, since a workspace can have any name, and a long name of a Secret ends in a hash.
    - &typed
      resources: [secrets.]
      except:
        - fields: >-
            type!=rke.cattle.io/cluster-state,
            type!=rke.cattle.io/machine-plan,
            type!=rke.cattle.io/machine-state,
            type!=fleet.cattle.io/bundle-values/v1alpha1,
            type!=fleet.cattle.io/bundle-oci-storage/v1alpha1
      why: The join tokens of clusters, the plans and driver state of machines, and the values and storage of Bundles
    - resources: [secrets., configmaps.]
      labels: cluster.x-k8s.io/cluster-name
      why: The authorities, tokens and bootstrap data of Turtles' clusters
    - resources: [secrets.]
      namespaces: ["fleet-*"]
      names: &state ["*{rke-state,machine-plan,machine-state,machine-driver-secret,machine-provision}"]
      why: A provisioned cluster's state, by the names that Rancher's own set once had
    - resources: [secrets.]
      namespaces: ["fleet-*"]
      names: ["*admission-configuration-psact"]
      why: The rendered Pod Security template; nothing owns it, and the cluster is stuck without it
    - resources: [secrets.]
      namespaces: ["fleet-*"]
      names: ["{registryconfig-auth,harvesterconfig,harvester-cloud-provider-config}*"]
      why: Registry and Harvester credentials that the UI makes for a cluster
    - resources: [secrets.]
      labels: resources.cattle.io/backup=true
      why: Marked for backup, in any namespace

  dependents:
    - resources: [secrets.]
      except:
        - { fields: type=kubernetes.io/service-account-token, why: The target would not accept it }
        - { names: ["import-token*"], why: Fleet issues them anew }
      why: Made for a cluster, a machine or a Bundle, in a workspace of any name
    - resources: ["*.k-orc.cloud", "*.azure.com"]
      why: Cloud resources that a Cluster API provider manages through another operator

  exclude:
    - resources: [secrets.]
      namespaces: *own
      names: ["sh.helm.release.*"]
      labels: owner=helm
      except: &marked
        - { resources: [secrets.], labels: resources.cattle.io/backup=true }
        - { namespaces: *fleet, labels: elemental.cattle.io/managed=true }
      why: Helm would refuse to install Rancher over the record of an earlier release
    - resources: [serviceaccounts.]
      namespaces: *own
      names: [default]
      except: *marked
      why: Kubernetes makes one in each namespace
    - resources: [tokens.management.cattle.io]
      labels: authn.management.cattle.io/kind=provisioning
      why: Rancher issues new provisioning tokens
    - resources: ["*.ext.cattle.io"]
      why: Rancher serves them from the Secrets and ConfigMaps in cattle-tokens, which are taken instead
    - resources: [rancherusernotifications.management.cattle.io]
      why: Notices about the source installation
    - resources: [bundledeployments.fleet.cattle.io]
      why: Fleet derives them from Bundles
    - resources: ["{apps,operations}.catalog.cattle.io"]
      why: They mirror Helm's releases and past runs
    - resources: ["{backups,restores}.resources.cattle.io"]
      why: The backup operator would run each of them again

  references:
    # A Cluster has these fields under spec.rkeConfig, and its control plane a copy under spec.
    - from: &rke { resources: [clusters.provisioning.cattle.io, rkecontrolplanes.rke.cattle.io] }
      path: spec.**.machineSelectorFiles[].fileSources[].secret
      to: secrets
      why: Files for the nodes, the rendered Pod Security template among them
    - {
        from: *rke,
        path: "spec.**.machineSelectorFiles[].fileSources[].configMap",
        to: configmaps,
        why: Files for the nodes,
      }
    - { from: *rke, path: spec.**.registries.configs.*.authConfigSecretName, to: secrets, why: A registry's login }
    - {
        from: *rke,
        path: spec.**.registries.configs.*.tlsSecretName,
        to: secrets,
        why: A registry's client certificate,
      }
    - from: *rke
      path: spec.**.etcd.s3.cloudCredentialName
      to: secrets
      # Rancher honours this one prefix; any other value is a name in the same namespace.
      pattern: &credential (?:(?P<namespace>cattle-global-data):)?(?P<name>.+)
      why: The login to the snapshot bucket
    - from: *rke
      path: spec.**.machineGlobalConfig.cloud-provider-config
      to: secrets
      pattern: &secretUrl secret://(?P<namespace>[^:]+):(?P<name>.+)
      why: The cloud provider's configuration
    - from: *rke
      path: spec.**.machineSelectorConfig[].config.cloud-provider-config
      to: secrets
      pattern: *secretUrl
      why: The cloud provider's configuration for some nodes
    - from: *rke
      path: spec.**.etcdSnapshotRestore.name
      to: etcdsnapshots.rke.cattle.io
      optional: true
      why: The snapshot last restored, until retention removes it

    - from: &cluster { resources: [clusters.provisioning.cattle.io] }
      path: spec.cloudCredentialSecretName
      to: secrets
      pattern: *credential
      why: The login that makes machines
    - from: *cluster
      path: spec.rkeConfig.machinePools[].cloudCredentialSecretName
      to: secrets
      pattern: *credential
      why: One pool's own login
    - from: *cluster
      path: spec.rkeConfig.machinePools[].machineConfigRef
      kindFrom: kind
      group: rke-machine-config.cattle.io
      why: What a pool's machines look like
    - { from: *cluster, path: spec.rkeConfig.infrastructureRef, kindFrom: kind, why: The cluster's infrastructure }
    - from: *cluster
      path: spec.defaultPodSecurityAdmissionConfigurationTemplateName
      to: podsecurityadmissionconfigurationtemplates.management.cattle.io
      why: Rancher's webhook refuses a Cluster whose template is missing
    - {
        from: *cluster,
        path: spec.defaultClusterRoleForProjectMembers,
        to: roletemplates.management.cattle.io,
        why: The members' role,
      }
    - {
        from: *cluster,
        path: spec.clusterAPIConfig.clusterName,
        to: clusters.cluster.x-k8s.io,
        why: An adopted cluster,
      }
    - {
        from: *cluster,
        path: status.clusterName,
        to: clusters.management.cattle.io,
        optional: true,
        why: Its management record,
      }
    - {
        from: *cluster,
        path: status.clientSecretName,
        to: secrets,
        optional: true,
        why: The kubeconfig that Rancher makes,
      }
    - {
        from: *cluster,
        path: status.fleetWorkspaceName,
        to: fleetworkspaces.management.cattle.io,
        optional: true,
        why: Its workspace,
      }
    - from: { resources: [etcdsnapshots.rke.cattle.io] }
      path: snapshotFile.s3.cloudCredentialName
      to: secrets
      pattern: *credential
      optional: true
      why: The login that fetches an old snapshot

    # What a cluster cannot be managed without. Each pattern leaves out the names that would end in a hash.
    - from:
        resources: [rkecontrolplanes.rke.cattle.io]
        fields: spec.unmanagedConfig!=true
        except: [{ fields: "status.initialized!=true,status.initialization.controlPlaneInitialized!=true" }]
      path: metadata.name
      pattern: .{1,53}
      name: "{value}-rke-state"
      to: secrets
      why: The tokens with which its nodes join
    - from:
        resources: [rkebootstraps.rke.cattle.io]
        except: [{ fields: "status.ready!=true,status.initialization.dataSecretCreated!=true" }]
      path: metadata.name
      pattern: .{1,50}
      name: "{value}-machine-plan"
      to: secrets
      why: What its node runs
    - from: { resources: ["*machines.rke-machine.cattle.io"], fields: status.ready=true }
      path: metadata.name
      pattern: .{1,49}
      name: "{value}-machine-state"
      to: secrets
      why: What the driver needs to reach and delete the machine

    # Cluster API's RKE2 provider has these beside the usual ones. It makes them when the first node starts.
    - &rke2Secret
      from: &rke2 { resources: [clusters.cluster.x-k8s.io], fields: spec.controlPlaneRef.kind=RKE2ControlPlane }
      path: metadata.name
      name: "{value}-peer-etcd"
      to: secrets
      optional: true
      why: The authority of its etcd members
    - &rke2Token { <<: *rke2Secret, name: "{value}-token", why: The token with which its nodes join }
    - &rke2Clients { <<: *rke2Secret, name: "{value}-cca", why: The authority of its clients }
    - <<: *rke2Token
      from: &rke2Started
        <<: *rke2
        except: [{ fields: "status.controlPlaneReady!=true,status.initialization.controlPlaneInitialized!=true" }]
      optional: false
    - { <<: *rke2Clients, from: *rke2Started, optional: false }

    - from: &provider { resources: [capiproviders.turtles-capi.cattle.io] }
      path: spec.configSecret
      to: secrets
      optional: true
      why: The provider's variables; Turtles looks for them only beside the provider
    - from: *provider
      path: spec.additionalManifests
      to: configmaps
      namespaceFrom: namespace
      why: Installed with the provider
    - from: *provider
      path: spec.credentials.rancherCloudCredentialNamespaceName
      to: secrets
      pattern: (?P<namespace>[^:]+):(?P<name>.+)
      why: The provider's login to its cloud

    - from: { resources: [projects.management.cattle.io] }
      path: status.backingNamespace
      to: namespaces
      optional: true
      referrerFirst: true
      why: Rancher's webhook refuses a new Project whose namespace exists
    - from: { resources: [globalrolebindings.management.cattle.io] }
      path: globalRoleName
      to: globalroles.management.cattle.io
      why: Rancher's webhook refuses a grant of a missing role
    - from: { resources: ["{cluster,project}roletemplatebindings.management.cattle.io"] }
      path: roleTemplateName
      to: roletemplates.management.cattle.io
      why: Rancher's webhook refuses a grant of a missing role
    - from: { resources: [roletemplates.management.cattle.io] }
      path: roleTemplateNames[]
      to: roletemplates.management.cattle.io
      why: The roles that it inherits
    - from: { resources: [clusterrepos.catalog.cattle.io] }
      path: spec.clientSecret
      to: secrets
      namespaceFrom: namespace
      why: The repository's login

    # A Bundle's valuesFrom is no link: it is read in the downstream cluster.
    - {
        from: &git { resources: [gitrepos.fleet.cattle.io] },
        path: spec.clientSecretName,
        to: secrets,
        why: The Git login,
      }
    - { from: *git, path: spec.helmSecretNameForPaths, to: secrets, why: Chart logins by path }
    - { from: *git, path: spec.ociRegistrySecret, to: secrets, why: The login to the bundle registry }
    - { from: *git, path: spec.webhookSecret, to: secrets, why: Verifies Git's webhooks }
    - {
        from: { resources: ["{gitrepos,helmops}.fleet.cattle.io"] },
        path: spec.helmSecretName,
        to: secrets,
        why: The chart login,
      }
    - from: { resources: &bundles [bundles.fleet.cattle.io], fields: spec.valuesHash!= }
      path: metadata.name
      to: secrets
      why: Fleet deploys no Bundle without its Helm values
    - { from: { resources: *bundles }, path: spec.contentsId, to: secrets, why: Where its contents are stored }
    - { from: { resources: *bundles }, path: spec.helmOpOptions.helmOpSecretName, to: secrets, why: The chart login }
    - from: { resources: ["{bundles,helmops}.fleet.cattle.io"] }
      path: spec.downstreamResources[]
      kindFrom: kind
      why: Copied to the downstream clusters
    - {
        from: { resources: [imagescans.fleet.cattle.io] },
        path: spec.secretRef,
        to: secrets,
        why: The registry's login,
      }
    - from: { resources: [clusters.fleet.cattle.io] }
      path: spec.kubeConfigSecret
      to: secrets
      namespaceFrom: kubeConfigSecretNamespace
      optional: true
      why: How Fleet reaches the cluster; Rancher makes it

  restore:
    controllers:
      - resource: deployments.apps
        namespace: cattle-system
        name: rancher
        why: Rancher would act on half-restored state
      # These act on downstream clusters by themselves, also while Rancher is stopped.
      - resource: deployments.apps
        namespace: "{cattle-fleet,fleet}-system"
        name: "{fleet-controller,gitjob,helmops}{,-shard-*}"
        manages: &fleetState
          - resources: ["*.{fleet,management,provisioning}.cattle.io"]
          - namespaces: *fleet
        why: Fleet would replace the agents of downstream clusters, and deploy half-restored Bundles
      # Some versions of Fleet run it as a StatefulSet.
      - resource: "{deployments,statefulsets}.apps"
        namespace: cattle-fleet-local-system
        name: fleet-agent
        manages: *fleetState
        why: It would apply and uninstall Bundles in Rancher's own cluster, and could undo other holds
      - resource: deployments.apps
        namespace: cattle-system
        name: *hosted
        why: It would create and change real clusters in a cloud
      - resource: deployments.apps
        namespace: cattle-elemental-system
        name: elemental-operator
        why: It would assign and reset real hosts
      - resource: deployments.apps
        namespace: "{cattle,rancher}-turtles-system"
        name: rancher-turtles-controller-manager
        why: Turtles would import clusters a second time, and install its own agent in them
    requires:
      - match: { resources: ["*.{management,provisioning,rke}.cattle.io"] }
        runs: [{ resources: [deployments.apps], namespaces: [cattle-system], names: [rancher] }]
        optional: true
        version: sameMinor
        install: use a target without Rancher, or install the source's version of it there
        why: Rancher converts its objects as it is upgraded, so they fit only the version that wrote them
    # Rancher itself pauses the Cluster for these.
    inFlight:
      - resources: [rkecontrolplanes.rke.cattle.io]
        fields: >-
          status.etcdSnapshotRestorePhase!=,
          status.etcdSnapshotRestorePhase!=Finished,
          status.etcdSnapshotRestorePhase!=Failed
        evenIfPaused: true
        why: Rancher is restoring its etcd, and the cluster stays down while Rancher is stopped
      - resources: [rkecontrolplanes.rke.cattle.io]
        fields: >-
          status.rotateEncryptionKeysPhase!=,
          status.rotateEncryptionKeysPhase!=Done,
          status.rotateEncryptionKeysPhase!=Failed
        evenIfPaused: true
        why: Rancher is rotating its encryption keys
    skip:
      - resources: [deployments.apps]
        namespaces: [cattle-system]
        names: ["*rancher", "*rancher-webhook"]
        except:
          - labels: helm.toolkit.fluxcd.io/name
            why: Flux gets Helm's record back, and so does not install it again
        why: Helm installs Rancher, and Rancher its webhook
      - resources: ["{globalroles,roletemplates}.management.cattle.io"]
        fields: builtin=true
        why: Rancher makes its built-in roles, and its webhook refuses changes to them
    keepExisting:
      - resources: [secrets.]
        namespaces: [cattle-system]
        names: ["cattle-webhook-{ca,tls}"]
        why: The target's webhook serves this certificate
    patches:
      - match: { resources: [clusters.fleet.cattle.io] }
        increment: spec.redeployAgentGeneration
        why: Fleet redeploys the agent, with a token that the target accepts
      - match: { resources: [clusters.provisioning.cattle.io] }
        increment: spec.redeploySystemAgentGeneration
        why: Rancher redeploys the agent on each node, with a token that the target accepts
      - match: { resources: [clusters.management.cattle.io] }
        merge: { metadata: { annotations: { io.cattle.agent.force.deploy: "true" } } }
        why: Rancher redeploys the cluster's agent
    tolerateDenials:
      - match: { resources: [settings.management.cattle.io] }
        webhook: rancher.cattle.io.settings*
        why: Some settings are read-only, or fixed by the installation
    neverPrune:
      - resources:
          [
            "{clusters,nodes,nodepools}.management.cattle.io",
            "*.{provisioning,rke,rke-machine,aks,ali,eks,gke}.cattle.io",
          ]
        why: Deleting one tears down a real cluster, machine or snapshot
      - resources:
          ["{projects,fleetworkspaces}.management.cattle.io", "{clusters,gitrepos,helmops,bundles}.fleet.cattle.io"]
        why: Deleting one removes workloads from downstream clusters
      - resources: [machineinventories.elemental.cattle.io]
        why: Deleting one can reset the host
      - resources: [capiproviders.turtles-capi.cattle.io]
        why: Deleting one uninstalls a provider that clusters may need
      - { <<: *typed, why: A cluster or Bundle that stays cannot be managed without it }
      - resources: [secrets.]
        namespaces: ["fleet-*"]
        names: *state
        why: A cluster that stays cannot be managed without its state
