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

  include:
    - resources: ["*.toolkit.fluxcd.io"]
      why: Sources, Kustomizations, HelmReleases, alerts and image automation
    # What a Kustomization applied is not taken: Flux applies it again.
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
      why: Helm's record says that it is installed, so Flux would not install it again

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

  restore:
    holds:
      - match:
          resources:
            - "{kustomizations.kustomize,helmreleases.helm}.toolkit.fluxcd.io"
            - "{gitrepositories,ocirepositories,helmrepositories,helmcharts,buckets}.source.toolkit.fluxcd.io"
            - "{alerts,providers,receivers}.notification.toolkit.fluxcd.io"
            - "{imagerepositories,imageupdateautomations}.image.toolkit.fluxcd.io"
        merge: { spec: { suspend: true } }
        why: Flux would install, prune or push on half-restored state
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: ["*.toolkit.fluxcd.io"]
        why: The target's Flux came with its own CRDs
      - labels: app.kubernetes.io/part-of=flux
        why: Part of the Flux that the target runs
      - resources: [deployments.apps]
        namespaces: [flux-system]
        why: Part of the Flux that the target runs
      - resources: ["*.toolkit.fluxcd.io", secrets.]
        namespaces: [flux-system]
        names: [flux-system]
        why: The target was bootstrapped with its own path and deploy key
