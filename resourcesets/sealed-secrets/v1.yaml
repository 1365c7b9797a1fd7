apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: sealed-secrets
spec:
  version: 1
  description: SealedSecrets, the keys that open them and the Secrets that they became; install the controller in the target first
  carriesControllers: false
  product: [{ resources: &sealed [sealedsecrets.bitnami.com] }]

  include:
    - resources: *sealed
      why: The encrypted Secrets
    - &keys
      resources: [secrets.]
      labels: sealedsecrets.bitnami.com/sealed-secrets-key
      why: Only the key that sealed a value opens it, so the old keys are needed too
    - &firstKey
      resources: [secrets.]
      names: [sealed-secrets-key]
      why: The controller also reads a key of this name that has no label

  dependents:
    - resources: [secrets.]
      why: It can have entries that its SealedSecret lacks

  # resourcesets/always keeps the target's own keys from being pruned or replaced.
  restore:
    requires:
      - match: { resources: *sealed }
        runs: &runs
          - { resources: [deployments.apps], names: [&name "*sealed-secrets{,-controller}"] }
          - { resources: [deployments.apps], labels: &labels app.kubernetes.io/name=sealed-secrets }
        install: install the Sealed Secrets controller
        why: Nothing else opens a SealedSecret
      - match: *keys
        runs: *runs
        optional: true
        sameNamespace: true
        why: The controller looks for keys only in its own namespace
    controllers:
      - &controller
        resource: deployments.apps
        namespace: "*"
        name: *name
        manages: [{ resources: *sealed }, *keys, *firstKey]
        why: It reads the keys only when it starts, and gives up on a SealedSecret that it cannot open
      - { <<: *controller, name: "*", labels: *labels }
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: *sealed
        why: The target's controller came with its own CRD
