apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: cluster
spec:
  version: 2
  description: Everything that people and operators put into a cluster, controllers included
  carriesControllers: true
  borrows:
    [
      cluster-api@2,
      rancher-full@2,
      cert-manager@2,
      external-secrets@2,
      flux@2,
      sylva@2,
      argo-cd@1,
      crossplane@1,
      sealed-secrets@1,
    ]
  include:
    - resources: ["*"]
      why: Every kind that the cluster stores

  # What a cluster makes for itself. A restore skips these whatever set took them, and gives the `why` as its reason.
  # A trailing dot means the core group: `nodes` alone would also match the nodes of other groups.
  exclude:
    - resources: [events., events.events.k8s.io, componentstatuses.]
      why: It describes the past of the source cluster
    - resources:
        [nodes., "{csinodes,volumeattachments,csistoragecapacities}.storage.k8s.io", resourceslices.resource.k8s.io]
      why: Nodes and their drivers register themselves
    - resources: ["{leases,leasecandidates}.coordination.k8s.io"]
      why: A lease belongs to a running process
    - resources: ["{certificatesigningrequests,podcertificaterequests}.certificates.k8s.io"]
      why: The request was addressed to the source cluster's authority
    - resources: ["{ipaddresses,servicecidrs}.networking.k8s.io"]
      why: The target allocates Service addresses from its own range
    - resources: ["*.internal.apiserver.k8s.io", "*.storagemigration.k8s.io"]
      why: It records the source API server's storage
    - resources: [pods.]
      fields: metadata.ownerReferences[].controller=true
      why: Its controller makes new pods
    - resources: [services., endpoints., endpointslices.discovery.k8s.io]
      namespaces: [default]
      names: [kubernetes]
      why: It points at the cluster's own API server
    - resources: [endpoints.]
      labels: endpoints.kubernetes.io/managed-by=endpoint-controller
      why: Kubernetes generates it from the Service's selector
    - resources: [endpoints.]
      fields: metadata.managedFields[].manager=kube-controller-manager
      why: Kubernetes generates it from the Service's selector
    - resources: [endpointslices.discovery.k8s.io]
      labels: endpointslice.kubernetes.io/managed-by in (endpointslice-controller.k8s.io, endpointslicemirroring-controller.k8s.io)
      why: Kubernetes generates it from a Service or its Endpoints
    - resources: [configmaps.]
      names: [kube-root-ca.crt]
      why: Each cluster publishes its own authority
    - resources: [configmaps.]
      namespaces: [kube-system, kube-public]
      names:
        - extension-apiserver-authentication
        - kube-apiserver-legacy-service-account-token-tracking
        - "{cluster-info,kubeadm-config,kubelet-config,kube-proxy}"
      why: It holds the source cluster's own address or authority
    - resources: [secrets.]
      namespaces: [kube-system]
      fields: type=bootstrap.kubernetes.io/token
      why: It lets nodes join the source cluster
    - resources: [secrets.]
      namespaces: [kube-system]
      names: ["{k3s,rke2}-serving", "*.node-password.{k3s,rke2}", kubeadm-certs]
      why: It holds the keys of the source cluster's own servers
    - resources: [serviceaccounts.]
      namespaces: [kube-system]
      fields: metadata.managedFields=
      names:
        [
          "*-controller",
          "*-cleaner",
          "*-publisher",
          "{bootstrap-signer,generic-garbage-collector,horizontal-pod-autoscaler,persistent-volume-binder,pod-garbage-collector}",
        ]
      why: The controller manager makes the accounts of its own controllers
    - resources: ["*.rbac.authorization.k8s.io"]
      labels: kubernetes.io/bootstrapping=rbac-defaults
      fields: metadata.annotations["rbac.authorization.kubernetes.io/autoupdate"]!=false
      why: The API server installs the default roles of its own version
    - resources: [priorityclasses.scheduling.k8s.io]
      names: ["system-*"]
      why: The API server installs the system priority classes
    - resources: ["*.flowcontrol.apiserver.k8s.io"]
      fields: metadata.annotations["apf.kubernetes.io/autoupdate-spec"]=true
      why: The API server installs the default flow control of its own version
    - resources: [apiservices.apiregistration.k8s.io]
      labels: kube-aggregator.kubernetes.io/automanaged
      why: The API server registers its own groups and those of CRDs
    - resources: ["*.ext.cattle.io"]
      why: Rancher serves it from a Secret or ConfigMap in cattle-tokens; to create it would issue a new token
    - resources: [configmaps.]
      labels: kubestow/state
      why: It is kubestow's record of what it holds in the source cluster

  # Unlike `exclude`, these apply to this set alone, so they may know products.
  restore:
    controllers:
      - resource: deployments.apps
        namespace: "*"
        name: "{,*-}velero"
        manages: [{ resources: ["{schedules,backupstoragelocations}.velero.io"] }]
        why: Two Veleros would expire backups and maintain repositories in one store
      - resource: deployments.apps
        namespace: cattle-resources-system
        name: "*rancher-backup"
        manages: [{ resources: [backups.resources.cattle.io] }]
        why: It would back up half-restored state as soon as it saw a schedule without status, and expire a good backup
      # Kyverno's cleanup controller must run: it serves the webhook that admits cleanup policies.
      - resource: deployments.apps
        namespace: "*"
        name: "*kyverno-background-controller"
        manages:
          - { resources: ["{,cluster}policies.kyverno.io"], fields: "spec.rules[].generate?" }
          - { resources: ["*generatingpolicies.policies.kyverno.io"] }
          - { labels: generate.kyverno.io/policy-name }
        why: It would generate objects anew that are not restored yet
    skip:
      - resources: [certificaterequests.cert-manager.io, "{orders,challenges}.acme.cert-manager.io"]
        except:
          - resources: [certificaterequests.cert-manager.io]
            fields: metadata.ownerReferences[].kind=Certificate,status.conditions[type=Ready].status=True
            why: Without it, a certificate to which the authority added names is issued again
        why: Steps of one issuance; the target begins an unfinished one anew
    keepExisting:
      - resources: [secrets.]
        names:
          [
            "*-serving-cert",
            "*webhook-{service,server}-cert",
            "*-webhook-{ca,tls}",
            "*external-secrets{,-operator}-webhook",
          ]
        why: A webhook of the target serves this certificate
      - resources: ["*.toolkit.fluxcd.io", secrets.]
        namespaces: [flux-system]
        names: [flux-system]
        why: The target was bootstrapped with its own path and deploy key
      - resources: [fluxinstances.fluxcd.controlplane.io]
        why: It says which Flux the target runs, and from which path
      - resources: [secrets.]
        names: [argocd-redis]
        why: The target's Argo CD logs in to its cache with this
      - resources: [deployments.apps]
        namespaces: [flux-system, cert-manager, external-secrets, "cap*-system"]
        why: A controller that the target runs
