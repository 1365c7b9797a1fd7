apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: external-secrets
spec:
  version: 2
  description: Stores, ExternalSecrets and generators with the Secrets that they read and wrote; install the operator in the target first
  carriesControllers: false
  product: [{ resources: ["*.external-secrets.io"] }]

  include:
    - resources: ["*.external-secrets.io"]
      why: Stores, what is fetched from and pushed to them, and generators

  references:
    - from: { resources: [externalsecrets.external-secrets.io] }
      path: spec.target.name
      to: secrets
      output: true
      why: A generated value exists nowhere else
    - from: { resources: [externalsecrets.external-secrets.io], fields: spec.target.name= }
      path: metadata.name
      to: secrets
      output: true
      why: A generated value exists nowhere else; by default the Secret has the same name

    # The cluster-wide kinds hold the same spec one level down. Their links into each namespace are found
    # from the objects that they make there.
    - &store
      from: { resources: ["{,cluster}externalsecrets.external-secrets.io"] }
      path: spec.**.secretStoreRef
      kindFrom: kind
      group: external-secrets.io
      to: secretstores.external-secrets.io
      why: The store that it reads
    - {
        <<: *store,
        from: &users { resources: ["{,cluster}{external,push}secrets.external-secrets.io"] },
        path: spec.**.storeRef,
        why: One entry's store,
      }
    - {
        <<: *store,
        from: &pushers { resources: ["{,cluster}pushsecrets.external-secrets.io"] },
        path: "spec.**.secretStoreRefs[]",
        why: A store that it writes,
      }
    - {
        from: *users,
        path: spec.**.generatorRef,
        kindFrom: kind,
        group: generators.external-secrets.io,
        why: What makes its values,
      }
    - { from: *users, path: "spec.**.templateFrom[].configMap", to: configmaps, why: Its template }
    - { from: *users, path: "spec.**.templateFrom[].secret", to: secrets, why: Its template }
    - { from: *pushers, path: spec.**.selector.secret, to: secrets, why: What it pushes }

    # Each provider names its credentials differently, so these go by shape: a name beside a key is a Secret.
    - from:
        resources: &clients ["{,cluster}secretstores.external-secrets.io", "*.generators.external-secrets.io"]
        except:
          - { resources: [generatorstates.generators.external-secrets.io], why: It holds an old copy of a generator }
          - { fields: spec.**.credConfig.name!=, why: Google's federation names a ConfigMap in this shape }
      path: spec.**.name
      where: key!=,type=
      to: secrets
      namespaceFrom: namespace
      why: The login to the provider
    - &keyless
      from: &providers { resources: *clients }
      path: spec.**.secretRef
      where: key=
      to: secrets
      namespaceFrom: namespace
      why: A login whose key has a default
    - { <<: *keyless, path: spec.**.tokenSecretRef }
    - { <<: *keyless, path: spec.**.clientCert }
    - { <<: *keyless, path: spec.**.certSecretRef }
    - { <<: *keyless, path: spec.**.keySecretRef }
    - { <<: *keyless, path: spec.**.awsCredentialsSecretRef }
    - {
        from: *providers,
        path: spec.**.credConfig,
        to: configmaps,
        namespaceFrom: namespace,
        why: The federation's configuration,
      }
    - {
        from: *providers,
        path: spec.**.caProvider,
        kindFrom: type,
        namespaceFrom: namespace,
        why: The provider's authority,
      }
    - {
        from: *providers,
        path: spec.**.serviceAccountRef,
        to: serviceaccounts,
        namespaceFrom: namespace,
        why: The account that logs in,
      }
    - {
        from: *providers,
        path: spec.**.auth.serviceAccount,
        to: serviceaccounts,
        namespaceFrom: namespace,
        why: The account that logs in,
      }

  restore:
    requires:
      - match: { resources: ["*.external-secrets.io"] }
        runs:
          - { resources: [deployments.apps], names: ["{*external-secrets,external-secrets-operator}"] }
          - { resources: [deployments.apps], labels: app.kubernetes.io/name=external-secrets }
        install: install External Secrets
        why: Nothing else refreshes the Secrets
    controllers:
      - resource: deployments.apps
        namespace: "*"
        name: "{*external-secrets,external-secrets-operator}"
        manages: [{ resources: ["*.external-secrets.io"] }]
        why: An ExternalSecret cannot be suspended, and one without status gets new generated values
    generations:
      - match: { resources: ["{external,push}secrets.external-secrets.io"] }
        path: status.syncedResourceVersion
        why: Another generation there makes the operator refresh
    # Neither a copy nor the source of a part that has moved has its operator stopped.
    copies:
      - &generated
        match: { resources: &secrets [externalsecrets.external-secrets.io], fields: spec.**.generatorRef.kind=Password }
        park: { spec: { target: { creationPolicy: None, deletionPolicy: Retain } } }
        why: The operator would replace the generated values in its Secret
      - { <<: *generated, match: { resources: *secrets, fields: spec.**.generatorRef.kind=SSHKey } }
      - { <<: *generated, match: { resources: *secrets, fields: spec.**.generatorRef.kind=UUID } }
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: ["*.external-secrets.io"]
        why: The target's operator came with its own CRDs
      - labels: app.kubernetes.io/name in (external-secrets, external-secrets-webhook, external-secrets-cert-controller)
        except: [{ resources: ["*.external-secrets.io"] }]
        why: Part of the operator that the target runs
      - resources: [deployments.apps]
        names: ["*external-secrets{,-operator}{,-webhook,-cert-controller}"]
        why: Part of the operator that the target runs
      - resources: [secrets.]
        names: ["*external-secrets{,-operator}-webhook"]
        why: The target's webhook serves this certificate
    neverPrune:
      - resources: ["{,cluster}pushsecrets.external-secrets.io", generatorstates.generators.external-secrets.io]
        why: Deleting one can delete or revoke a value at the provider
