apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: flux
spec:
  version: 2
  description: Flux's objects, the Secrets that they need and the Helm releases that they installed; install Flux in the target first
  carriesControllers: false
  # A chart can render these products' objects, which then need their links and holds.
  borrows: [cluster-api@2, cert-manager@2, external-secrets@2]
  product: [{ resources: ["*.toolkit.fluxcd.io"] }]

  include:
    - resources: ["*.toolkit.fluxcd.io"]
      why: Sources, Kustomizations, HelmReleases, alerts and image automation
    - resources:
        - "{fluxinstances,resourcesets,resourcesetinputproviders}.fluxcd.controlplane.io"
        - &generators artifactgenerators.source.extensions.fluxcd.io
      required: false
      why: What makes Flux's objects, where the Flux Operator or source-watcher runs
    # The rest of what these two applied is not taken: they apply it again.
    - resources: &machines ["*.cluster.x-k8s.io", "*.metal3.io"]
      labels: kustomize.toolkit.fluxcd.io/name
      except:
        &providers [{ resources: ["*.{clusterctl,operator}.cluster.x-k8s.io"], why: They only install a provider }]
      why: &anew Applied again without its Machines and keys, a cluster is built anew
    - { resources: *machines, labels: resourceset.fluxcd.controlplane.io/name, except: *providers, why: *anew }
    - resources: &issuing ["{certificates,issuers,clusterissuers}.cert-manager.io", &fetching "*.external-secrets.io"]
      labels: kustomize.toolkit.fluxcd.io/name
      required: false
      why: &again Applied again without its status and Secret, it gets a new key or password
    - { resources: *issuing, labels: resourceset.fluxcd.controlplane.io/name, required: false, why: *again }
    - labels: helm.toolkit.fluxcd.io/name
      except:
        - resources:
            [
              pods.,
              endpoints.,
              endpointslices.discovery.k8s.io,
              certificaterequests.cert-manager.io,
              "*.acme.cert-manager.io",
            ]
          why: Their controllers make them, and copy the label
        - { resources: ["*.ext.cattle.io"], why: "No chart renders these, and their API is down while Rancher is held" }
      why: Helm's record says that it is installed, so Flux would not install it again

  dependents:
    - resources: [certificaterequests.cert-manager.io]
      fields: metadata.ownerReferences[].kind=Certificate,status.conditions[type=Ready].status=True
      why: Without it, a certificate to which the authority added names is issued again
    - { resources: [*fetching], why: "What a ClusterExternalSecret made, and the state of generators" }
    - resources: *machines
      why: A control plane that is released without its Machines initialises anew
    - { crdLabels: clusterctl.cluster.x-k8s.io, why: A provider's object that belongs to one that moves }
    - { resources: ["*.k-orc.cloud", "*.azure.com"], why: Cloud resources that a provider manages }
    - { resources: [secrets., configmaps.], why: "Made once for an object that moves, such as a cluster's keys" }

  references:
    - from: &kustomizations { resources: [kustomizations.kustomize.toolkit.fluxcd.io] }
      path: spec.sourceRef
      kindFrom: kind
      group: &sources source.toolkit.fluxcd.io
      namespaceFrom: namespace
      why: Where its manifests come from
    - {
        from: *kustomizations,
        path: "spec.dependsOn[]",
        to: kustomizations.kustomize.toolkit.fluxcd.io,
        namespaceFrom: namespace,
        why: It waits for this one,
      }
    - { from: *kustomizations, path: "spec.postBuild.substituteFrom[]", kindFrom: kind, why: Its variables }
    - { from: *kustomizations, path: spec.decryption.secretRef, to: secrets, why: The key to the Secrets in Git }
    - {
        from: *kustomizations,
        path: spec.decryption.serviceAccountName,
        to: serviceaccounts,
        why: The account that decrypts,
      }

    - from: &releases { resources: [helmreleases.helm.toolkit.fluxcd.io] }
      path: spec.chart.spec.sourceRef
      kindFrom: kind
      group: *sources
      namespaceFrom: namespace
      why: Where its chart comes from
    - {
        from: *releases,
        path: spec.chartRef,
        kindFrom: kind,
        group: *sources,
        namespaceFrom: namespace,
        why: Its chart,
      }
    - from: *releases
      path: spec.chart.spec.verify.secretRef
      to: secrets
      namespace: "{spec.chart.spec.sourceRef.namespace|metadata.namespace}"
      why: The keys that verify the chart, read beside its source
    - from: *releases
      path: status.helmChart
      pattern: (?P<namespace>[^/]+)/(?P<name>.+)
      to: &charts helmcharts.source.toolkit.fluxcd.io
      optional: true
      why: The chart that was built for it
    - { from: *releases, path: "spec.valuesFrom[]", kindFrom: kind, why: Its values }
    - {
        from: *releases,
        path: "spec.dependsOn[]",
        to: helmreleases.helm.toolkit.fluxcd.io,
        namespaceFrom: namespace,
        why: It waits for this one,
      }
    # With a kubeConfig, the records and the account are in the remote cluster.
    - from: { <<: *releases, fields: spec.kubeConfig= }
      path: metadata.name
      to: secrets
      namespace: "{status.storageNamespace|spec.storageNamespace|metadata.namespace}"
      labels: owner=helm,name={status.history[0].name|spec.releaseName|value}
      optional: true
      why: Helm's records; without them Flux installs instead of upgrading

    - from: &appliers { resources: ["{kustomizations.kustomize,helmreleases.helm}.toolkit.fluxcd.io"] }
      path: spec.kubeConfig.secretRef
      to: secrets
      why: The way into a remote cluster
    - { from: *appliers, path: spec.kubeConfig.configMapRef, to: configmaps, why: The way into a remote cluster }
    - {
        from: { <<: *appliers, fields: spec.kubeConfig= },
        path: spec.serviceAccountName,
        to: serviceaccounts,
        why: The account that applies,
      }

    # These kinds name their Secrets alike, some also under `verify` or `sts`.
    - from: &clients { resources: ["*.{source,notification,image}.toolkit.fluxcd.io"] }
      path: spec.**.secretRef
      to: secrets
      why: A login, or the keys that sign or verify
    - { from: *clients, path: spec.**.certSecretRef, to: secrets, why: Certificates for the connection }
    - { from: *clients, path: spec.proxySecretRef, to: secrets, why: The proxy's address and login }
    - { from: *clients, path: spec.verify.trustedRootSecretRef, to: secrets, why: The root that verifies signatures }
    - { from: *clients, path: spec.serviceAccountName, to: serviceaccounts, why: The account that logs in }
    - {
        from: *clients,
        path: spec.sourceRef,
        kindFrom: kind,
        to: &git gitrepositories.source.toolkit.fluxcd.io,
        namespaceFrom: namespace,
        why: Its source,
      }
    - { from: { resources: [*git] }, path: "spec.include[].repository", to: *git, why: A repository that it includes }
    - from: { resources: [alerts.notification.toolkit.fluxcd.io] }
      path: spec.providerRef
      to: providers.notification.toolkit.fluxcd.io
      why: Where the alert goes
    - from: { resources: [imagepolicies.image.toolkit.fluxcd.io] }
      path: spec.imageRepositoryRef
      to: imagerepositories.image.toolkit.fluxcd.io
      namespaceFrom: namespace
      why: The tags that it chooses from

    - from: &instances { resources: [fluxinstances.fluxcd.controlplane.io] }
      path: spec.sync.pullSecret
      to: secrets
      why: The login to its repository
    - { from: *instances, path: spec.distribution.imagePullSecret, to: secrets, why: The login to Flux's images }
    - { from: *instances, path: spec.distribution.artifactPullSecret, to: secrets, why: The login to Flux's manifests }
    - from: { resources: ["{resourcesets,resourcesetinputproviders}.fluxcd.controlplane.io"] }
      path: spec.serviceAccountName
      to: serviceaccounts
      why: The account that it acts as
    - from: { resources: [resourcesets.fluxcd.controlplane.io] }
      path: spec.inputsFrom[]
      to: &inputs resourcesetinputproviders.fluxcd.controlplane.io
      why: Its inputs; it prunes what it made for one that is gone
    - { from: { resources: [*inputs] }, path: spec.secretRef, to: secrets, why: The login to its service }
    - { from: { resources: [*inputs] }, path: spec.certSecretRef, to: secrets, why: Certificates for the connection }

  restore:
    requires:
      - match: { resources: ["*.source.toolkit.fluxcd.io"] }
        runs:
          - { resources: [deployments.apps], names: [source-controller] }
          - {
              resources: [deployments.apps],
              labels: "app.kubernetes.io/part-of=flux,app.kubernetes.io/component=source-controller",
            }
        version: notOlder
        install: &install run `flux install` there, with the source's version and components
        why: No source would be fetched
      - match: *kustomizations
        runs:
          - { resources: [deployments.apps], names: [kustomize-controller] }
          - {
              resources: [deployments.apps],
              labels: "app.kubernetes.io/part-of=flux,app.kubernetes.io/component=kustomize-controller",
            }
        version: notOlder
        install: *install
        why: Nothing would be applied
      - match: *releases
        runs:
          - { resources: [deployments.apps], names: [helm-controller] }
          - {
              resources: [deployments.apps],
              labels: "app.kubernetes.io/part-of=flux,app.kubernetes.io/component=helm-controller",
            }
        version: notOlder
        install: *install
        why: No release would be upgraded
      - match: { resources: ["*.notification.toolkit.fluxcd.io"] }
        runs: [{ resources: [deployments.apps], names: [notification-controller] }]
        install: *install
        why: No alert would be sent, and no webhook received
      - match: { resources: ["{imagerepositories,imagepolicies}.image.toolkit.fluxcd.io"] }
        runs: [{ resources: [deployments.apps], names: [image-reflector-controller] }]
        install: *install
        why: No registry would be scanned
      - match: { resources: [imageupdateautomations.image.toolkit.fluxcd.io] }
        runs: [{ resources: [deployments.apps], names: [image-automation-controller] }]
        install: *install
        why: No new image would reach Git
      - match: { resources: [*generators] }
        runs: [{ resources: [deployments.apps], names: [source-watcher] }]
        install: *install
        why: No artifact would be built
      - match:
          &operated { resources: ["{fluxinstances,resourcesets,resourcesetinputproviders}.fluxcd.controlplane.io"] }
        runs:
          - { resources: [deployments.apps], names: [flux-operator] }
          - { resources: [deployments.apps], labels: app.kubernetes.io/name=flux-operator }
        install: install the Flux Operator
        why: Nothing would keep Flux, or what a ResourceSet made, up to date
    # Suspending stops no work that has begun. What only waits or retries stays `Reconciling`, and is not `Ready`.
    busy:
      - <<: *releases
        fields: status.conditions[type=Reconciling].status=True,status.conditions[type=Ready].status!=False
        why: Helm is still at work on it
      - <<: *releases
        fields: status.conditions[type=Reconciling].reason=Progressing,status.conditions[type=Ready].reason=UpgradeFailed
        why: Helm is still rolling it back
      - <<: *kustomizations
        fields: >-
          status.conditions[type=Reconciling].status=True,
          status.conditions[type=Ready].status=Unknown,
          status.conditions[type=Healthy].status!=Unknown
        why: Flux is still applying it
    holds:
      - match:
          resources:
            - "{kustomizations.kustomize,helmreleases.helm}.toolkit.fluxcd.io"
            - "{gitrepositories,ocirepositories,helmrepositories,helmcharts,buckets}.source.toolkit.fluxcd.io"
            - "{alerts,providers,receivers}.notification.toolkit.fluxcd.io"
            - "{imagerepositories,imagepolicies,imageupdateautomations}.image.toolkit.fluxcd.io"
          except:
            - &counted
              resources: [*charts]
              fields: spec.valuesFiles[]?
              why: &versioned Its generation is part of the chart's version, and a new version causes an upgrade
            - resources: [imagepolicies.image.toolkit.fluxcd.io]
              fields: apiVersion!=image.toolkit.fluxcd.io/v1
              why: It has had `suspend` only since Flux 2.7, which stores it as v1
        merge: { spec: { suspend: true } }
        why: Flux would install, prune or push on half-restored state
      - match: *operated
        merge: { metadata: { annotations: { fluxcd.controlplane.io/reconcile: disabled } } }
        why: The Flux Operator would apply and prune on half-restored state
      - match: { resources: [*generators] }
        merge: { metadata: { annotations: { source.extensions.fluxcd.io/reconcile: disabled } } }
        why: It would build artifacts from half-restored sources
    keepGeneration:
      - match: *counted
        alternate: [{ spec: { suspend: true, interval: 1000h } }, { spec: { suspend: true, interval: 1001h } }]
        why: *versioned
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: ["*.fluxcd.io", "*.fluxcd.controlplane.io"]
        why: The target's Flux came with its own CRDs
      - <<: *instances
        why: It says which Flux the target runs, and from which path
      - labels: app.kubernetes.io/part-of=flux
        why: Part of the Flux that the target runs
      - resources: [deployments.apps]
        namespaces: [flux-system]
        why: Part of the Flux that the target runs
      - resources: ["*.toolkit.fluxcd.io", secrets.]
        namespaces: [flux-system]
        names: [flux-system]
        why: The target was bootstrapped with its own path and deploy key
