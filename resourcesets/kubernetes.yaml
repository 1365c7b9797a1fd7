# Kubernetes' own by-name links. They hold for every set.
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

  - { from: { resources: [serviceaccounts.] }, path: "imagePullSecrets[]", to: secrets }
  - { from: { resources: [persistentvolumeclaims.] }, path: spec.volumeName, to: persistentvolumes }
  - from: &snapshots { resources: [volumesnapshots.snapshot.storage.k8s.io] }
    path: status.boundVolumeSnapshotContentName
    to: &contents volumesnapshotcontents.snapshot.storage.k8s.io
  - { from: *snapshots, path: spec.source.volumeSnapshotContentName, to: *contents }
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

  - { from: { resources: [ingresses.networking.k8s.io] }, path: "spec.tls[].secretName", to: secrets }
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
  - from: { resources: [validatingadmissionpolicybindings.admissionregistration.k8s.io] }
    path: spec.policyName
    to: validatingadmissionpolicies.admissionregistration.k8s.io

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
  - from: { except: [{ resources: [namespaces., customresourcedefinitions.apiextensions.k8s.io] }] }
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
  - resources: [secrets.]
    namespaces: [cattle-system]
    names: [bootstrap-secret]
    why: Rancher's chart makes it
  - resources: [podsecurityadmissionconfigurationtemplates.management.cattle.io]
    names: ["rancher-{privileged,restricted}"]
    why: Rancher makes its built-in templates
