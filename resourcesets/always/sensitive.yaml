# The fields of other kinds that are masked as a Secret's values are.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  sensitive:
    # Helm, and the tools that carry its values
    - match: { resources: [configmaps.], names: ["sh.helm.release.v1.*"] }
      paths: [data]
      why: A release record holds the release's values and Secrets
    - match: { resources: [helmreleases.helm.toolkit.fluxcd.io] }
      paths: [spec.values, spec.postRenderers]
      keys: &credentials (?i)(pass(words?|wd|phrase)?|pwd|tokens?|authorization|dsn|secret|^secrets|credentials?|connection[-_]?string|(secret|private|access|api|account|auth|client|encryption|licen[cs]e|master|signing|ssh)[-_]?key(s|[-_]?base)?)$
    - match: { resources: [kustomizations.kustomize.toolkit.fluxcd.io] }
      paths: [spec.postBuild.substitute, spec.patches, spec.patchesStrategicMerge]
      keys: *credentials
    - match: { resources: ["{kustomizations.kustomize,helmreleases.helm}.toolkit.fluxcd.io"] }
      paths: ["spec.**.patchesJson6902[].patch[].value"]
    - match: { resources: [providers.notification.toolkit.fluxcd.io] }
      paths: [spec.address, spec.proxy]
      why: A chat service's address is its token
    - match: { resources: [receivers.notification.toolkit.fluxcd.io] }
      paths: [status.webhookPath]
    - match: { resources: ["{helmcharts,helmchartconfigs}.helm.cattle.io"] }
      paths: [spec.valuesContent]
    - match:
        { resources: ["{helmcharts,helmchartconfigs}.helm.cattle.io", apps.catalog.cattle.io, "*.unitsoperator.sylva"] }
      keys: *credentials
    - match: { resources: ["{applications,applicationsets}.argoproj.io"] }
      paths: ["**.helm.values"]
    - match: { resources: ["{applications,applicationsets}.argoproj.io"] }
      paths: ["**.helm.valuesObject", "**.helm.parameters", "**.kustomize.patches", "**.plugin.env"]
      keys: *credentials
    - match: { resources: [applications.argoproj.io] }
      paths: [operation.sync.manifests, status.operationState.operation.sync.manifests]
      why: A sync from local files carries them, Secrets included
    - match: { resources: [configmaps.], names: [argocd-cm] }
      paths: ['data["dex.config"]', 'data["oidc.config"]']
      why: A client's secret can stand there in place of a reference to one
    - match: { resources: [configmaps.], names: [argocd-notifications-cm] }
      paths: [data]
      keys: ^service\.

    # Crossplane
    - match: { resources: ["objects.kubernetes{,.m}.crossplane.io"], fields: spec.forProvider.manifest.kind=Secret }
      paths: [spec.forProvider.manifest, status.atProvider.manifest]
    - match: { resources: ["releases.helm{,.m}.crossplane.io"] }
      paths: [spec.forProvider.values, spec.forProvider.set]
      keys: *credentials
    - match: { resources: [environmentconfigs.apiextensions.crossplane.io] }
      paths: [data]
      keys: *credentials

    # Rancher
    - match: { resources: ["{tokens,samltokens}.management.cattle.io"] }
      paths: [token, providerInfo]
      why: It is an API token, or its hash
    - match: { resources: ["{tokens,kubeconfigs}.ext.cattle.io"] }
      paths: [status.value, status.bearerToken, status.hash]
    - match: { resources: [operations.catalog.cattle.io] }
      paths: [status.token]
    - match: { resources: ["clusters.{management,provisioning,fleet}.cattle.io", rkecontrolplanes.rke.cattle.io] }
      paths: ["**.agentEnvVars[].value", "status.appliedAgentEnvVars[].value"]
      why: They carry the logins of proxies
    - match: { resources: [clusterauthtokens.cluster.cattle.io] }
      paths: [hash]
    - match: { resources: [clusterregistrationtokens.management.cattle.io] }
      keys: (?i)(token|command|manifestUrl)$
      why: Each command holds the token, with which a machine can join the cluster
    - match: { resources: [users.management.cattle.io] }
      paths: [password]
    - match: { resources: [authconfigs.management.cattle.io] }
      paths: [spKey, additionalClientIds]
    - match: { resources: [clusters.management.cattle.io] }
      paths: ["**.importedConfig.kubeConfig"]
    - match: { resources: [notifiers.management.cattle.io] }
      keys: (?i)(url|serviceKey)$
    - match:
        resources:
          - "{authconfigs,clusters,clustertemplaterevisions,nodes,nodetemplates,notifiers,etcdbackups}.management.cattle.io"
          - "{catalogs,clustercatalogs,projectcatalogs,managedcharts}.management.cattle.io"
          - "*.{rke-machine-config,rke-machine,elemental}.cattle.io"
          - clusters.provisioning.cattle.io
          - rkecontrolplanes.rke.cattle.io
      keys: *credentials
      why: Drivers, providers and charts each have their own names for passwords
    - match:
        {
          resources:
            [clusters.provisioning.cattle.io, "{rkecontrolplanes,rkebootstraps,rkebootstraptemplates}.rke.cattle.io"],
        }
      paths: ["**.inlineUserdata", "**.additionalManifest", "**.datastore-endpoint"]
    - match: { resources: ["*.{rke-machine-config,rke-machine}.cattle.io"] }
      keys: (?i)(userdata|cloudConfig|sshKeyContents)$
    - match: { resources: [etcdsnapshots.rke.cattle.io] }
      paths: [snapshotFile.metadata]
      why: It holds a copy of the cluster's spec

    # Fleet
    - match: { resources: ["{bundles,helmops}.fleet.cattle.io"] }
      paths: ["spec.resources[].content"]
      why: The manifests can hold Secrets
    - match: { resources: [contents.fleet.cattle.io] }
      paths: [content]
    - match: { resources: ["{bundles,bundledeployments,helmops}.fleet.cattle.io"] }
      paths: ["spec.**.helm.values", "spec.**.helm.templateValues"]
      keys: *credentials
    - match: { resources: ["*.fleet.cattle.io", managedcharts.management.cattle.io] }
      paths: ["status.**.modifiedStatus[].patch"]
      why: It shows how a deployed object has changed, which may be a Secret
    - match: { resources: [clusters.fleet.cattle.io] }
      paths: [spec.templateValues]
      keys: *credentials

    # Cluster API
    - match: { resources: ["*.{bootstrap,controlplane}.cluster.x-k8s.io"] }
      paths:
        - "spec.**.files[].content"
        - "spec.**.users[].passwd"
        - "spec.**.bootstrapTokens[].token"
        - "spec.**.bootstrapToken.token"
        - "spec.**.tlsBootstrapToken"
      why: A token lets a machine join the cluster, and files often hold a cloud's credentials
    - match: { resources: [clusters.cluster.x-k8s.io] }
      paths: ["spec.topology.variables[].value"]
      keys: *credentials

    # Secret managers and certificates
    - match: { resources: [secrets.] }
      paths: ['metadata.annotations["reconcile.external-secrets.io/data-hash"]']
      why: It is an unsalted hash of the values, against which guesses can be tried
    - match: { resources: ["{secretstores,clustersecretstores}.external-secrets.io"] }
      paths: ["spec.provider.**.value", "spec.provider.fake.data[].valueMap"]
      why: Some providers take a credential in place of a reference to one
    - match:
        {
          resources:
            [
              "{secretstores,clustersecretstores}.external-secrets.io",
              "{webhooks,clustergenerators}.generators.external-secrets.io",
            ],
        }
      paths: ["spec.**.headers"]
    - match:
        { resources: ["{fakes,clustergenerators,stssessiontokens,generatorstates}.generators.external-secrets.io"] }
      paths: [spec.data, spec.generator.fakeSpec.data, "spec.**.tokenCode", spec.state, spec.resource]
    - match: { resources: [vaults.vault.banzaicloud.com] }
      paths: [spec.unsealConfig.hsm.pin, "spec.externalConfig.startupSecrets[].data"]
    - match: { resources: [vaults.vault.banzaicloud.com] }
      keys: (?i)(pass(word)?|token|jwt|secret_?key|client_secret|connection_url|account_?key)$
    - match: { resources: [certificates.cert-manager.io] }
      paths: ["spec.keystores.*.password"]
    - match: { resources: ["{issuers,clusterissuers}.cert-manager.io", challenges.acme.cert-manager.io] }
      paths: ["spec.**.webhook.config"]
      keys: *credentials

    # Other projects
    - match: { resources: [bgppeers.metallb.io, frrconfigurations.frrk8s.metallb.io] }
      paths: ["spec.**.password"]
    - match: { resources: ["{triggerauthentications,clustertriggerauthentications}.keda.sh"] }
      paths: [spec.hashiCorpVault.credential.token]
    - match: { resources: ["{analysisruns,analysistemplates,clusteranalysistemplates}.argoproj.io"] }
      paths: ["spec.**.oauth2.clientSecret", "spec.**.headers[].value"]
    - match: { resources: [accesscontrolpolicies.hub.traefik.io] }
      paths: [spec.jwt.signingSecret, spec.basicAuth.users]
    - match: { resources: [ec2nodeclasses.karpenter.k8s.aws] }
      paths: [spec.userData]
    - match: { resources: ["*.kubevirt.io"] }
      paths: ["spec.**.userData", "spec.**.userDataBase64"]
