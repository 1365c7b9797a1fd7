apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: sylva
spec:
  version: 2
  description: A Sylva management cluster with its units, their controllers, its workload clusters and Vault's keys
  carriesControllers: true
  extends: [flux@2, cluster-api@2, rancher-full@2, cert-manager@2, external-secrets@2]
  product:
    - { resources: ["*.sylva"] }
    - { resources: ["*.toolkit.fluxcd.io"], namespaces: [sylva-system] }
    - { resources: [secrets., configmaps.], names: ["sylva-units-{values,secrets}"] }

  include:
    - resources: ["*.sylva"]
      why: The releases of the units operator, and Sylva's other kinds
    - labels: kustomize.toolkit.fluxcd.io/name
      except:
        [
          {
            resources: [pods., endpoints., endpointslices.discovery.k8s.io],
            why: Their controllers make them and copy the label,
          },
        ]
      why: What the units applied, Flux itself included
    - labels: app.kubernetes.io/part-of=flux
      except:
        [
          {
            resources: [pods., endpoints., endpointslices.discovery.k8s.io, replicasets.apps],
            why: Their controllers make them,
          },
        ]
      why: Flux, where no unit has adopted it yet
    - resources: [secrets., configmaps.]
      namespaces: [sylva-system]
      except: [{ names: [kube-root-ca.crt] }]
      why: The values of the installation, and passwords that were generated once
    - resources: [secrets., configmaps.]
      names: ["sylva-units-{values,secrets}", capo-cluster-resources]
      why: The values of each workload cluster, and the record of its OpenStack resources
    - resources: &vaults [vaults.vault.banzaicloud.com]
      why: Vault or OpenBao, as its operator runs it
    - resources: &parts [statefulsets.apps, deployments.apps, services., persistentvolumeclaims., secrets., configmaps.]
      labels: vault_cr
      why: What Vault's operator made for it
    - resources: *parts
      namespaces: &homes [vault, openbao]
      except: [{ names: [kube-root-ca.crt] }]
      why: Vault's claims and keys, which are in no Git repository

  # Nothing links to the sylva-units HelmRelease: a link would pull it into an early stage.
  references:
    - from: { resources: [sylvaunitsreleases.unitsoperator.sylva] }
      path: spec.valuesFrom[]
      kindFrom: type
      why: The release's values
    - &unsealKeys
      from: &vault { resources: *vaults }
      path: spec.unsealConfig.kubernetes.secretName
      to: secrets
      namespace: "{spec.unsealConfig.kubernetes.secretNamespace|metadata.namespace}"
      output: true
      why: Without the unseal keys Vault's data cannot be read
    - <<: *unsealKeys
      from: { resources: *vaults, fields: spec.unsealConfig.kubernetes.secretName= }
      path: metadata.name
      name: "{value}-unseal-keys"
    - { from: *vault, path: spec.existingTlsSecretName, to: secrets, why: The certificate that it serves }
    - { from: *vault, path: spec.serviceAccount, to: serviceaccounts, why: The account that it runs as }
    - { from: *vault, path: spec.credentialsConfig.secretName, to: secrets, why: The login to its storage }
    - { from: *vault, path: spec.**.valueFrom.secretKeyRef, to: secrets, why: Its environment }
    - { from: *vault, path: spec.**.valueFrom.configMapKeyRef, to: configmaps, why: Its environment }
    - { from: *vault, path: "spec.volumes[].secret.secretName", to: secrets, why: A mounted Secret }
    - { from: *vault, path: "spec.volumes[].configMap", to: configmaps, why: A mounted ConfigMap }
    - {
        from: *vault,
        path: "spec.volumes[].persistentVolumeClaim.claimName",
        to: persistentvolumeclaims,
        why: Its data,
      }

  restore:
    stages:
      - name: controllers
        match:
          - { labels: app.kubernetes.io/part-of=flux }
          - { resources: [deployments.apps], namespaces: [flux-system] }
          - labels: >-
              kustomize.toolkit.fluxcd.io/namespace=sylva-system,
              kustomize.toolkit.fluxcd.io/name in (flux-system, eso, external-secrets-operator, sylva-units-operator)
          - labels: >-
              helm.toolkit.fluxcd.io/namespace=sylva-system,
              helm.toolkit.fluxcd.io/name in (eso, external-secrets, external-secrets-operator, sylva-units-operator)
          - resources: [secrets.]
            labels: owner=helm
            why: A HelmRelease that is released without Helm's record of it is installed anew
        leavesHeld: &units
          - resources: ["{kustomizations.kustomize,helmreleases.helm}.toolkit.fluxcd.io"]
            why: >-
              The operators depend on the units that define the cluster. Flux asks only whether those were Ready,
              which their restored status says.
        why: What the three operator units applied is in place before Flux looks at them
      - name: operators
        match:
          - resources: [kustomizations.kustomize.toolkit.fluxcd.io]
            namespaces: [sylva-system]
            names: [flux-system, eso, external-secrets-operator, sylva-units-operator]
        leavesHeld: *units
        waitFor: Ready
        timeout: 15m
        needs:
          - { resources: [deployments.apps], names: [source-controller] }
          - { resources: [deployments.apps], names: [kustomize-controller] }
        why: Flux, External Secrets and the units operator must work before the release is reconciled
      # It matches everything, so that no earlier stage takes the HelmRelease along as an object that it owns.
      - name: release
        match: [{}]
        why: The release makes any unit that is missing, so it stays held until all of them are restored
    controllers:
      - resource: deployments.apps
        namespace: "*"
        name: "{sylva-units,workload-cluster}-operator{,-controller-manager}"
        manages: [{ resources: ["*.sylva"] }]
        why: It would make a new HelmRelease that is not held
      - resource: deployments.apps
        namespace: "*"
        name: "*vault-operator"
        manages: [*vault]
        why: It would start an empty Vault before the claims are restored
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: ["*.sylva", "*.vault.banzaicloud.com"]
        why: The target's operators came with their own CRDs
      - resources: [deployments.apps]
        names: ["{sylva-units,workload-cluster}-operator{,-controller-manager}", "*vault-operator"]
        why: An operator that the target runs
    preserve:
      - resources: *vaults
        why: Deleting it deletes its StatefulSet, and a new one starts empty
      - resources: &stateful [statefulsets.apps, persistentvolumeclaims.]
        namespaces: *homes
        why: Vault's servers and data
      - resources: *stateful
        labels: vault_cr
        why: Vault's servers and data, in another namespace
      - resources: *stateful
        labels: app.kubernetes.io/name in (vault, openbao)
        why: Vault's servers and data, as a chart installs them
      - resources: [secrets.]
        names: ["*-unseal-keys"]
        why: Written once; without them Vault's data cannot be read
    neverPrune:
      - resources: ["*.sylva"]
        why: Deleting a release uninstalls its cluster
      - resources: [helmreleases.helm.toolkit.fluxcd.io, kustomizations.kustomize.toolkit.fluxcd.io]
        names: [sylva-units, cluster]
        why: Flux would delete the cluster that it defines
