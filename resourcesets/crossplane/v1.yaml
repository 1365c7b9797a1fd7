apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: crossplane
spec:
  version: 1
  description: Packages, definitions, claims, composites and managed resources with their Secrets; install Crossplane in the target first
  carriesControllers: false
  product:
    - resources: &core ["*.{apiextensions,ops,pkg,protection,secrets}.crossplane.io"]
    - &managed { resources: &custom ["*.*.*"], fields: "spec.forProvider?" }

  # Providers and users choose their own groups, so their objects are known by their fields and finalizers.
  include:
    - resources: *core
      why: Packages, definitions, Compositions and the revisions that composites are pinned to
    - resources: &configs ["*providerconfigs.*.*"]
      why: How a provider logs in
    - { <<: *managed, why: A managed resource }
    - resources: *custom
      fields: metadata.finalizers[]=finalizer.managedresource.crossplane.io
      why: A managed resource
    - &composites
      resources: *custom
      except:
        - except:
            - fields: spec.crossplane?
            - fields: spec.compositionRef.name?
            - fields: spec.compositionSelector?
            - fields: metadata.finalizers[]=composite.apiextensions.crossplane.io
            - fields: metadata.finalizers[]=finalizer.apiextensions.crossplane.io
      why: A composite or a claim

  exclude:
    - resources: ["*providerconfigusages.*.*"]
      why: Each is named after a UID of the source, and the provider makes it anew
    - resources: ["*.ext.cattle.io"]
      why: None of these is Crossplane's, and their API is down while Rancher is held

  references:
    # A claim or composite that misses these makes them anew, and new cloud resources with them.
    - from: *composites
      path: spec.resourceRef
      kindFrom: kind
      why: The claim's composite
    - &composed
      from: *composites
      path: spec.resourceRefs[]
      kindFrom: kind
      namespaceFrom: namespace
      why: What it is composed of
    - { <<: *composed, path: "spec.crossplane.resourceRefs[]" }
    - &composition
      from: *composites
      path: spec.compositionRef
      to: compositions.apiextensions.crossplane.io
      why: How it is composed
    - { <<: *composition, path: spec.crossplane.compositionRef }
    - &revision
      from: *composites
      path: spec.compositionRevisionRef
      to: compositionrevisions.apiextensions.crossplane.io
      why: The revision that it is composed by, which may be an old one
    - { <<: *revision, path: spec.crossplane.compositionRevisionRef }
    - from: { resources: *custom }
      path: spec.writeConnectionSecretToRef
      to: secrets
      namespaceFrom: namespace
      output: true
      why: A cloud shows a password or key only once

    - from: { resources: *configs }
      path: spec.**.secretRef
      where: namespace!=
      to: secrets
      namespaceFrom: namespace
      why: The login to the cloud
    - from: { resources: ["{compositions,compositionrevisions}.apiextensions.crossplane.io"] }
      path: spec.pipeline[].credentials[].secretRef
      to: secrets
      namespaceFrom: namespace
      # An old revision may name one that is gone.
      optional: true
      why: A function's login
    - from: &packages { resources: ["{providers,functions,configurations}.pkg.crossplane.io"] }
      path: spec.packagePullSecrets[]
      to: secrets
      namespace: &home "{settings.crossplaneNamespace}"
      why: The login to the package's registry
    - from: &images { resources: [imageconfigs.pkg.crossplane.io] }
      path: spec.registry.authentication.pullSecretRef
      to: secrets
      namespace: *home
      why: The login to a registry
    - from: *images
      path: spec.verification.cosign.authorities[].key.secretRef
      to: secrets
      namespace: *home
      why: The key that verifies packages

  settings:
    crossplaneNamespace: crossplane-system

  # resourcesets/always pauses claims, composites and managed resources, and leaves out what Crossplane makes for a package.
  restore:
    requires:
      - match: { resources: *core }
        runs:
          - { resources: [deployments.apps], labels: app=crossplane }
          - { resources: [deployments.apps], names: [crossplane] }
        version: notOlder
        install: install Crossplane
        why: Nothing else installs packages and composes resources
    # Paused now, a provider would never record what it has made, and the target would make a second one.
    inFlight:
      - &creating
        resources: *custom
        fields: >-
          metadata.annotations["crossplane.io/external-create-pending"]?,
          metadata.annotations["crossplane.io/external-create-succeeded"]=,
          metadata.annotations["crossplane.io/external-create-failed"]=
        why: Its cloud resource is being made
      - resources: *custom
        fields: >-
          spec.forProvider?,
          status.conditions[type=Ready].reason=Creating,
          metadata.annotations["crossplane.io/external-name"]=
        why: Its cloud resource is being made, and has no name yet
      - resources: *custom
        fields: spec.forProvider?,metadata.deletionTimestamp?
        why: Its cloud resource is being deleted, and would be left behind
    busy: [*creating]

    holds:
      - match: *packages
        merge: { metadata: { annotations: { crossplane.io/paused: "true" } } }
        why: Crossplane would install it before its login and its definitions are there
    stages:
      - name: packages
        match:
          - { <<: *packages, fields: "status.conditions[type=Healthy].status=True" }
          - resources: ["{deploymentruntimeconfigs,controllerconfigs,imageconfigs}.pkg.crossplane.io"]
        waitFor: Healthy
        needs:
          - { resources: [deployments.apps], names: ["*crossplane"], why: Crossplane }
        why: The providers and functions that worked in the source must work before their resources arrive
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: *core
        why: The target's Crossplane came with its own CRDs
