# Kubernetes' own by-name links. They hold for every set. src/resourceset/builtin-schemas.ts explains the keys that only
# these have, and e2e/backup/api-fields.yaml says why each other name in the API is no link.
references:
  # A pod's spec lies at another depth in each of these kinds, hence the **.
  - from: &pods
      resources:
        - "{pods,podtemplates,replicationcontrollers}."
        - "{deployments,statefulsets,daemonsets,replicasets}.apps"
        - "{jobs,cronjobs}.batch"
    path: "**.spec.serviceAccountName"
    to: serviceaccounts
  - { from: *pods, path: "**.spec.priorityClassName", to: priorityclasses.scheduling.k8s.io }
  - { from: *pods, path: "**.spec.runtimeClassName", to: runtimeclasses.node.k8s.io }
  - { from: *pods, path: "**.spec.imagePullSecrets[]", to: secrets }
  - { from: *pods, path: "**.env[].valueFrom.secretKeyRef", to: secrets }
  - { from: *pods, path: "**.env[].valueFrom.configMapKeyRef", to: configmaps }
  - { from: *pods, path: "**.envFrom[].secretRef", to: secrets }
  - { from: *pods, path: "**.envFrom[].configMapRef", to: configmaps }
  - { from: *pods, path: "**.volumes[].*.secretName", to: secrets }
  - { from: *pods, path: "**.volumes[].*.secretRef", to: secrets }
  - { from: *pods, path: "**.volumes[].csi.nodePublishSecretRef", to: secrets }
  - { from: *pods, path: "**.volumes[].configMap", to: configmaps }
  - { from: *pods, path: "**.volumes[].projected.sources[].secret", to: secrets }
  - { from: *pods, path: "**.volumes[].projected.sources[].configMap", to: configmaps }
  - { from: *pods, path: "**.volumes[].persistentVolumeClaim.claimName", to: persistentvolumeclaims }
  - { from: *pods, path: "**.volumes[].glusterfs.endpoints", to: endpoints, ifSeen: true }
  - { from: *pods, path: "**.volumes[].csi.driver", to: &drivers csidrivers.storage.k8s.io, ifSeen: true }
  - &bundle
    from: *pods
    path: "**.sources[].clusterTrustBundle.name"
    to: clustertrustbundles.certificates.k8s.io
    ifSeen: true
  - { <<: *bundle, path: "**.sources[].clusterTrustBundle.labelSelector", isSelector: true }
  - { from: *pods, path: "**.resourceClaims[].resourceClaimName", to: resourceclaims.resource.k8s.io }
  - { from: *pods, path: "**.resourceClaims[].resourceClaimTemplateName", to: resourceclaimtemplates.resource.k8s.io }
  - { from: *pods, path: "**.gmsaCredentialSpecName", to: gmsacredentialspecs.windows.k8s.io, ifSeen: true }
  - { from: *pods, path: "**.spec.subdomain", to: services, optional: true }
  - from: { resources: ["{resourceclaims,resourceclaimtemplates}.resource.k8s.io"] }
    path: spec.**.deviceClassName
    to: deviceclasses.resource.k8s.io
    ifSeen: true
  - { from: &sets { resources: [statefulsets.apps] }, path: spec.serviceName, to: services, ifSeen: true }

  # The claims that are made from templates. Those of a StatefulSet outlive its pods, so every ordinal counts.
  - from: *sets
    path: spec.volumeClaimTemplates[].metadata.name
    name: "{value}-{metadata.name}-"
    numbered: true
    to: persistentvolumeclaims
    optional: true
  - from: { resources: [pods.] }
    path: spec.volumes[]
    where: ephemeral?
    name: "{metadata.name}-{value}"
    to: persistentvolumeclaims
    optional: true

  # What a claim is provisioned from. One that is bound needs none of it, and its class need not even exist.
  - from: &unbound { resources: [persistentvolumeclaims.], fields: spec.volumeName= }
    path: spec.storageClassName
    to: &classes storageclasses.storage.k8s.io
    ifSeen: true
  - { from: *pods, path: "**.spec.storageClassName", to: *classes, ifSeen: true }
  - { from: *pods, path: "**.spec.volumeName", to: persistentvolumes, ifSeen: true }
  - from: &disks { resources: ["{persistentvolumeclaims,persistentvolumes}."] }
    path: spec.storageClassName
    to: *classes
    optional: true
  - {
      from: *disks,
      path: 'metadata.annotations["volume.beta.kubernetes.io/storage-class"]',
      to: *classes,
      optional: true,
    }
  - from: *unbound
    path: spec.volumeAttributesClassName
    to: &attributes volumeattributesclasses.storage.k8s.io
    ifSeen: true
  - { from: *pods, path: "**.spec.volumeAttributesClassName", to: *attributes, ifSeen: true }
  - { from: *disks, path: spec.volumeAttributesClassName, to: *attributes, optional: true }
  - &source
    from: *unbound
    path: spec.dataSource
    kindFrom: kind
    to: volumesnapshots.snapshot.storage.k8s.io
    namespaceFrom: namespace
    ifSeen: true
  - { <<: *source, path: spec.dataSourceRef }
  - { <<: *source, from: *pods, path: "**.spec.dataSource" }
  - { <<: *source, from: *pods, path: "**.spec.dataSourceRef" }

  # A driver need not have a CSIDriver.
  - { from: &volumes { resources: [persistentvolumes.] }, path: spec.csi.driver, to: *drivers, optional: true }
  - { from: &class { resources: [*classes] }, path: provisioner, to: *drivers, optional: true }
  - { from: { resources: [*attributes] }, path: driverName, to: *drivers, optional: true }
  - &inTree
    from: *volumes
    path: spec.*.secretRef
    to: secrets
    namespaceFrom: namespace
    namespace: "{spec.claimRef.namespace}"
  - { <<: *inTree, path: spec.azureFile.secretName, namespaceFrom: secretNamespace }
  - { <<: *inTree, path: spec.glusterfs.endpoints, to: endpoints, namespaceFrom: endpointsNamespace, ifSeen: true }
  - from: *volumes
    path: metadata.annotations["volume.kubernetes.io/provisioner-deletion-secret-name"]
    to: secrets
    namespaceFrom: volume.kubernetes.io/provisioner-deletion-secret-namespace
    optional: true

  # A name with ${...} in it is another for each claim, and the volume has the result.
  - &classSecret
    from: *class
    path: parameters["csi.storage.k8s.io/provisioner-secret-name"]
    namespaceFrom: csi.storage.k8s.io/provisioner-secret-namespace
    to: secrets
    ignore: ["*$*"]
    ifSeen: true
  - <<: *classSecret
    path: parameters["csi.storage.k8s.io/controller-publish-secret-name"]
    namespaceFrom: csi.storage.k8s.io/controller-publish-secret-namespace
  - <<: *classSecret
    path: parameters["csi.storage.k8s.io/controller-expand-secret-name"]
    namespaceFrom: csi.storage.k8s.io/controller-expand-secret-namespace
  - <<: *classSecret
    path: parameters["csi.storage.k8s.io/controller-modify-secret-name"]
    namespaceFrom: csi.storage.k8s.io/controller-modify-secret-namespace
  - <<: *classSecret
    path: parameters["csi.storage.k8s.io/node-stage-secret-name"]
    namespaceFrom: csi.storage.k8s.io/node-stage-secret-namespace
  - <<: *classSecret
    path: parameters["csi.storage.k8s.io/node-publish-secret-name"]
    namespaceFrom: csi.storage.k8s.io/node-publish-secret-namespace
  - <<: *classSecret
    path: parameters["csi.storage.k8s.io/node-expand-secret-name"]
    namespaceFrom: csi.storage.k8s.io/node-expand-secret-namespace
  - { <<: *classSecret, path: parameters.secretName, namespaceFrom: secretNamespace }
  - { <<: *classSecret, path: parameters.adminSecretName, namespaceFrom: adminSecretNamespace }
  - { <<: *classSecret, path: parameters.userSecretName, namespaceFrom: userSecretNamespace }
  - <<: *classSecret
    from: &snapshotClass { resources: [&snapshotClasses volumesnapshotclasses.snapshot.storage.k8s.io] }
    path: parameters["csi.storage.k8s.io/snapshotter-secret-name"]
    namespaceFrom: csi.storage.k8s.io/snapshotter-secret-namespace
  - <<: *classSecret
    from: *snapshotClass
    path: parameters["csi.storage.k8s.io/snapshotter-list-secret-name"]
    namespaceFrom: csi.storage.k8s.io/snapshotter-list-secret-namespace
  - <<: *classSecret
    from: { resources: [&groupClasses volumegroupsnapshotclasses.groupsnapshot.storage.k8s.io] }
    path: parameters["csi.storage.k8s.io/group-snapshotter-secret-name"]
    namespaceFrom: csi.storage.k8s.io/group-snapshotter-secret-namespace

  - { from: &accounts { resources: [serviceaccounts.] }, path: "imagePullSecrets[]", to: secrets }
  # Tekton reads credentials here. The tokens that a cluster issues are of no use in another.
  - { from: *accounts, path: "secrets[]", ignore: ["*-{token,dockercfg}-?????"], to: secrets, optional: true }
  - { from: { resources: [persistentvolumeclaims.] }, path: spec.volumeName, to: persistentvolumes }
  - from: &snapshots { resources: [volumesnapshots.snapshot.storage.k8s.io] }
    path: status.boundVolumeSnapshotContentName
    to: &contents volumesnapshotcontents.snapshot.storage.k8s.io
  - { from: *snapshots, path: spec.source.volumeSnapshotContentName, to: *contents }
  - from:
      &untaken {
        <<: *snapshots,
        fields: "status.boundVolumeSnapshotContentName=,spec.source.volumeSnapshotContentName=",
      }
    path: spec.source.persistentVolumeClaimName
    to: persistentvolumeclaims
    ifSeen: true
  - { from: *untaken, path: spec.volumeSnapshotClassName, to: *snapshotClasses, ifSeen: true }
  - from: { resources: ["{volumesnapshots,volumesnapshotcontents}.snapshot.storage.k8s.io"] }
    path: spec.volumeSnapshotClassName
    to: *snapshotClasses
    optional: true
  - from: { resources: [*contents] }
    path: metadata.annotations["snapshot.storage.kubernetes.io/deletion-secret-name"]
    to: secrets
    namespaceFrom: snapshot.storage.kubernetes.io/deletion-secret-namespace
    optional: true
  - from: &groups { resources: [volumegroupsnapshots.groupsnapshot.storage.k8s.io] }
    path: status.boundVolumeGroupSnapshotContentName
    to: &groupContents volumegroupsnapshotcontents.groupsnapshot.storage.k8s.io
  - { from: *groups, path: spec.source.volumeGroupSnapshotContentName, to: *groupContents }
  - from: { resources: ["{volumegroupsnapshots,volumegroupsnapshotcontents}.groupsnapshot.storage.k8s.io"] }
    path: spec.volumeGroupSnapshotClassName
    to: *groupClasses
    optional: true
  - { from: { resources: [*snapshotClasses, *groupClasses] }, path: driver, to: *drivers, optional: true }
  - { from: { resources: [*contents, *groupContents] }, path: spec.driver, to: *drivers, optional: true }
  - from: { resources: [persistentvolumes.] }
    path: spec.csi.*
    where: namespace!=
    to: secrets
    namespaceFrom: namespace
  - from: { resources: [secrets.], fields: type=kubernetes.io/service-account-token }
    path: metadata.annotations["kubernetes.io/service-account.name"]
    to: serviceaccounts

  - from: &bindings { resources: ["{rolebindings,clusterrolebindings}.rbac.authorization.k8s.io"] }
    path: roleRef
    kindFrom: kind
  # Granting to an account that does not exist is common and harmless.
  - {
      from: *bindings,
      path: "subjects[]",
      where: kind=ServiceAccount,
      to: serviceaccounts,
      namespaceFrom: namespace,
      optional: true,
    }
  - from: { resources: [&clusterRoles clusterroles.rbac.authorization.k8s.io] }
    path: aggregationRule.clusterRoleSelectors[]
    isSelector: true
    to: *clusterRoles
    ifSeen: true

  - { from: &ingresses { resources: [ingresses.networking.k8s.io] }, path: "spec.tls[].secretName", to: secrets }
  - { from: *ingresses, path: spec.ingressClassName, to: ingressclasses.networking.k8s.io, ifSeen: true }
  - { from: *ingresses, path: spec.**.service, to: services, ifSeen: true }
  - { from: *ingresses, path: spec.**.resource, kindFrom: kind, ifSeen: true }
  - from: { resources: [ingressclasses.networking.k8s.io] }
    path: spec.parameters
    kindFrom: kind
    namespaceFrom: namespace
    ifSeen: true
  - from: { resources: [horizontalpodautoscalers.autoscaling] }
    path: spec.scaleTargetRef
    kindFrom: kind
    group: apps
    ifSeen: true
  - from: &flows { resources: [flowschemas.flowcontrol.apiserver.k8s.io] }
    path: spec.priorityLevelConfiguration
    to: prioritylevelconfigurations.flowcontrol.apiserver.k8s.io
    ifSeen: true
  - from: *flows
    path: spec.rules[].subjects[].serviceAccount
    pattern: "[^*]+"
    to: serviceaccounts
    namespaceFrom: namespace
    optional: true

  - from: { resources: ["{validating,mutating}webhookconfigurations.admissionregistration.k8s.io"] }
    path: webhooks[].clientConfig.service
    to: services
    namespaceFrom: namespace
  - {
      from: { resources: [apiservices.apiregistration.k8s.io] },
      path: spec.service,
      to: services,
      namespaceFrom: namespace,
    }
  - from: &validating { resources: [validatingadmissionpolicybindings.admissionregistration.k8s.io] }
    path: spec.policyName
    to: &validators validatingadmissionpolicies.admissionregistration.k8s.io
  - from: &mutating { resources: [mutatingadmissionpolicybindings.admissionregistration.k8s.io] }
    path: spec.policyName
    to: &mutators mutatingadmissionpolicies.admissionregistration.k8s.io
  # Without a namespace, each namespace that the policy checks has parameters of its own, and none is followed.
  - &parameters
    from: *validating
    path: spec.paramRef
    kindIn: &kindIn { resource: *validators, name: "{spec.policyName}", path: [spec, paramKind] }
    kindFrom: kind
    to: configmaps
    namespaceFrom: namespace
    ifSeen: true
  - { <<: *parameters, path: spec.paramRef.selector, isSelector: true }
  - &mutatingParameters { <<: *parameters, from: *mutating, kindIn: { <<: *kindIn, resource: *mutators } }
  - { <<: *mutatingParameters, path: spec.paramRef.selector, isSelector: true }

# Products without a built-in set. Like the references of the built-in sets, these hold for every set.
products:
  - &nginx
    from: { resources: [ingresses.networking.k8s.io] }
    path: metadata.annotations["nginx.ingress.kubernetes.io/auth-secret"]
    to: secrets
    pattern: (?:(?P<namespace>[^/]+)/)?(?P<name>.+)
  - { <<: *nginx, path: 'metadata.annotations["nginx.ingress.kubernetes.io/auth-tls-secret"]' }
  - { <<: *nginx, path: 'metadata.annotations["nginx.ingress.kubernetes.io/proxy-ssl-secret"]' }
  # Only some Cluster API clusters have an authority, so their set calls it optional. These have one once they run.
  - &authority
    from:
      resources: &clusters [clusters.cluster.x-k8s.io]
      fields: spec.controlPlaneRef.kind=KubeadmControlPlane,status.controlPlaneReady=true
    path: metadata.name
    name: "{value}-ca"
    to: secrets
  - <<: *authority
    from:
      resources: *clusters
      fields: spec.controlPlaneRef.kind=KubeadmControlPlane,status.initialization.controlPlaneInitialized=true

provenance:
  - from:
      except:
        - resources: [namespaces., customresourcedefinitions.apiextensions.k8s.io]
        - resources: [configmaps., secrets.]
          labels: app.kubernetes.io/part-of=argocd
          why: Its settings move to another installation, which has its own records
    path: metadata.annotations["meta.helm.sh/release-name"]
    to: secrets
    namespace: '{metadata.annotations["meta.helm.sh/release-namespace"]}'
    labels: owner=helm,name={value}
    optional: true
    why: Without its records Helm cannot list, upgrade or roll back the release

# Not images, so --map-registry leaves them. Istio's webhook puts its proxy in the place of `auto`.
placeholderImages: [auto]

# Keys that are taken for links in custom kinds. Each leads to a name, a map with a name, or a list of those.
# A name may have its namespace before it, with a slash or a colon.
usualShapes:
  - { endings: [secretRef, secretRefs, secretKeyRef], to: secrets, namespaceFrom: namespace, sure: true }
  - { endings: [secretName, secretNames], to: secrets, namespaceFrom: secretNamespace }
  - { endings: [secretName], where: namespace!=, to: secrets, namespaceFrom: namespace }
  - { endings: [existingSecret, pullSecret, pullSecrets], to: secrets }
  - { endings: [secret, secrets, credentialsRef], mapOnly: true, to: secrets, namespaceFrom: namespace }
  - { endings: [secretReference, secretReferences], mapOnly: true, to: secrets, namespaceFrom: namespace }
  - { endings: [configMapRef, configMapRefs, configMapKeyRef], to: configmaps, namespaceFrom: namespace, sure: true }
  - { endings: [configMapName, configMapNames], to: configmaps }
  - { endings: [configMap, configMaps, configMapReference], mapOnly: true, to: configmaps, namespaceFrom: namespace }
  - &typed { endings: [Ref, Refs, From], mapOnly: true, where: kind=Secret, to: secrets, namespaceFrom: namespace }
  - { <<: *typed, where: kind=ConfigMap, to: configmaps }
  - { endings: [serviceAccountName], to: serviceaccounts }
  - { endings: [serviceAccountRef], to: serviceaccounts, namespaceFrom: namespace }
  - { endings: [claimName], to: persistentvolumeclaims }
  # These are tried only where none of the above fits.
  - endings:
      - secret
      - secrets
      - secret_name
      - secretReference
      - credential
      - credentials
      - credentialName
      - credentialNames
      - credentialsName
      - credentialRef
      - credentialsRef
      - certificateRef
      - certificateRefs
      - caBundleRef
    to: secrets
    namespaceFrom: namespace
    doubtful: true
  - { endings: [configMap, configMaps], to: configmaps, namespaceFrom: namespace, doubtful: true }
  # A key selector does not say which of the two it means.
  - &selector { where: "key!=,kind=", mapOnly: true, to: secrets, namespaceFrom: namespace, doubtful: true }
  - { <<: *selector, to: configmaps, optional: true }

# A chart's values name objects where the chart is installed. The first entry that matches holds.
chartValues:
  - from: { resources: &releases [helmreleases.helm.toolkit.fluxcd.io], fields: spec.kubeConfig= }
    at: [spec, values]
    namespace: &target "{spec.targetNamespace|metadata.namespace}"
  - { from: { resources: *releases }, at: [spec, values] }
  - { from: { resources: [helmcharts.helm.cattle.io] }, at: [spec, values], namespace: *target }

# The referrer exists for the target, so --whole takes it along with the target. So it is with owners, and with the
# pods of a Service, a disruption budget or a network policy.
serves:
  - { from: *bindings, path: "subjects[]", where: kind=ServiceAccount, to: serviceaccounts, namespaceFrom: namespace }
  - from: *bindings
    path: subjects[]
    where: kind=User
    pattern: system:serviceaccount:(?P<namespace>[^:]+):(?P<name>[^:]+)
    to: serviceaccounts
  - {
      from: *bindings,
      path: "subjects[]",
      where: kind=Group,
      pattern: "system:serviceaccounts:(?P<name>[^:]+)",
      to: namespaces,
    }
  - { from: *flows, path: "spec.rules[].subjects[].serviceAccount", to: serviceaccounts, namespaceFrom: namespace }
  - from: { resources: [secrets.], fields: type=kubernetes.io/service-account-token }
    path: metadata.annotations["kubernetes.io/service-account.name"]
    to: serviceaccounts
  - &caller
    from: { resources: ["{validating,mutating}webhookconfigurations.admissionregistration.k8s.io"] }
    path: webhooks[].clientConfig.service
    to: services
    namespaceFrom: namespace
  - { <<: *caller, from: { resources: [apiservices.apiregistration.k8s.io] }, path: spec.service }
  - <<: *caller
    from: { resources: [customresourcedefinitions.apiextensions.k8s.io] }
    path: spec.conversion.webhook.clientConfig.service
  - { from: *ingresses, path: spec.**.service, to: services }
  - from: { resources: ["{http,grpc,tls,tcp,udp}routes.gateway.networking.k8s.io"] }
    path: spec.rules[].backendRefs[]
    kindFrom: kind
    to: services
    namespaceFrom: namespace
  - { from: { resources: [endpoints.] }, path: metadata.name, to: services }
  - {
      from: { resources: [endpointslices.discovery.k8s.io] },
      path: 'metadata.labels["kubernetes.io/service-name"]',
      to: services,
    }
  - &scaler {
      from: { resources: [horizontalpodautoscalers.autoscaling] },
      path: spec.scaleTargetRef,
      kindFrom: kind,
      group: apps,
    }
  - { <<: *scaler, from: { resources: [scaledobjects.keda.sh] }, to: deployments.apps }
  - { <<: *scaler, from: { resources: [verticalpodautoscalers.autoscaling.k8s.io] }, path: spec.targetRef }
  - { from: *validating, path: spec.policyName, to: *validators }
  - { from: *mutating, path: spec.policyName, to: *mutators }
  - { from: { resources: [certificates.cert-manager.io] }, path: spec.secretName, to: secrets }
  - { from: { resources: [sealedsecrets.bitnami.com] }, path: metadata.name, to: secrets }
  - {
      from: { resources: [externalsecrets.external-secrets.io] },
      path: metadata.name,
      name: "{spec.target.name|metadata.name}",
      to: secrets,
    }
  - {
      from: { resources: ["*"] },
      path: 'metadata.labels["cluster.x-k8s.io/cluster-name"]',
      to: clusters.cluster.x-k8s.io,
    }
  - { from: { resources: ["*.cluster.x-k8s.io"] }, path: spec.clusterName, to: clusters.cluster.x-k8s.io }
  - {
      from: { resources: [baremetalhosts.metal3.io] },
      path: spec.consumerRef,
      kindFrom: kind,
      namespaceFrom: namespace,
    }

# What an application refers to is its own if nothing else refers to it. These stay shared even then, for the next user.
madeToShare:
  - resources: ["*classes.*", "*issuers.*", "*identities.*", "*secretstores.*", csidrivers.storage.k8s.io]
  - resources: [customresourcedefinitions.apiextensions.k8s.io]
  - resources: [clusterresourcesets.addons.cluster.x-k8s.io, clusters.cluster.x-k8s.io]
  - { resources: [serviceaccounts.], names: [default] }

# A restore does not miss what these lead to, nor the outputs that the built-in sets declare.
makes:
  - { from: { resources: [sealedsecrets.bitnami.com] }, path: metadata.name, to: secrets }
  - from: { resources: [ingresses.networking.k8s.io], fields: 'metadata.annotations["cert-manager.io/issuer"]?' }
    path: &tls spec.tls[].secretName
    to: secrets
  - from:
      { resources: [ingresses.networking.k8s.io], fields: 'metadata.annotations["cert-manager.io/cluster-issuer"]?' }
    path: *tls
    to: secrets

# Nor does it miss these, or what the `cluster` set excludes. They go by name, since there is no object to look at.
madeByTarget:
  - { resources: [serviceaccounts.], names: [default] }
  - { resources: [clusterroles.rbac.authorization.k8s.io], names: [cluster-admin, admin, edit, view] }
  - resources: [podsecurityadmissionconfigurationtemplates.management.cattle.io]
    names: ["rancher-{privileged,restricted}"]
    why: Rancher makes its built-in templates

# Aggregated APIs that keep their objects in those of other kinds. A backup that takes all of those misses nothing.
storesIn:
  projectcalico.org: { resources: ["*.crd.projectcalico.org"] }
  ext.cattle.io: { resources: [secrets., configmaps.], namespace: cattle-tokens }

# Aggregated APIs that compute their answers. A backup misses nothing while one is down.
storesNothing:
  - "{,*.}metrics.k8s.io"
  - metrics.eks.amazonaws.com
  - visibility.kueue.x-k8s.io
  - packages.operators.coreos.com
  - "{subresources,upload.cdi}.kubevirt.io"
  - tap.linkerd.io
  - "{controlplane,stats,system}.antrea.io"
  - "{identity,login}.concierge.pinniped.dev"
