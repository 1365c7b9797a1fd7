# What a platform installs or generates. Each comment names what the list below it was checked against.
# The last rule that matches decides, so `cluster` comes first, then `source`, then what people fill in themselves.
# A name counts only for the kinds that an add-on is made of, so a Secret or a policy of the same name stays its owner's.
# An `except` that holds only another `except` reads as "any of these".
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  sorts:
    # Node access. kubeadm's bootstraptoken phase; k3s manifests/rolebindings.yaml; RKE2 pkg/rke2/clusterrole_bootstrap.go;
    # "Understand Amazon EKS created RBAC roles and users" in the EKS user guide.
    - match:
        resources: &rbac ["*.rbac.authorization.k8s.io"]
        names:
          - "{kubeadm,eks}:*"
          - "system:{k3s,rke2}-controller"
          - "{k3s,rke2}-cloud-controller-manager*"
          - "{kube-apiserver-kubelet-admin,vpc-resource-controller-role,vpc-resource-controller-rolebinding}"
        except: &elsewhere
          - { namespaces: ["*"], except: [{ namespaces: [kube-system, kube-public] }] }
      sort: cluster
      why: The target's nodes and control plane get their access from it

    # The proxy and DNS. kubeadm's addons/dns/manifests.go; Kubespray's templates; kor's lists of built-in objects.
    - match:
        resources: &parts
          - "{daemonsets,deployments,statefulsets}.apps"
          - "{configmaps,services,serviceaccounts}."
          - poddisruptionbudgets.policy
          - "*.rbac.authorization.k8s.io"
        names:
          - "{,system:}kube-proxy{,-config,-windows}"
          - "{,system:}konnectivity-*"
          - "{,azure-}ip-masq-agent"
        except: *elsewhere
      sort: cluster
      why: It is part of the target's own proxy
    - match:
        resources: *parts
        names:
          - "{,system:}{coredns,kube-dns,dns}-autoscaler"
          - "{,system:}{coredns,kube-dns}{,-pdb,-upstream}"
          - "{node-local-dns,nodelocaldns}{,-second}"
          - "{cluster-dns,kubedns-config-images}"
        except: *elsewhere
      sort: cluster
      part: DNS
      why: It is part of the target's own DNS
    - match: { resources: *parts, namespaces: [kube-system], labels: k8s-app=kube-dns }
      sort: cluster
      part: DNS
      why: It is part of the target's own DNS
    - match:
        resources: *parts
        namespaces: [kube-system]
        labels: k8s-app in (kube-proxy, node-local-dns, coredns-autoscaler, kube-dns-autoscaler)
      sort: cluster
      why: It is part of the target's own proxy or DNS

    # Network plugins. The release manifests of Calico, Antrea, amazon-vpc-cni-k8s and azure-container-networking, which
    # has Cilium's too; Kubespray's templates for Flannel, Kube-OVN, kube-router and Multus; Weave Net's DaemonSet.
    - match:
        resources: *parts
        names:
          - "{aws-node,amazon-vpc-cni,anetd,anetd-win,netd,antctl,antrea,canal,canal-config,cilium,flannel,multus}"
          - "calico-{node,typha,config,cni-plugin,kube-controllers,tier-getter,apiserver,crds,webhook-reader}*"
          - "cilium-{agent,config,envoy,node-init,operator}*"
          - "antrea-{agent,config,controller}*"
          - "hubble-{peer,relay}*"
          - "kube-{flannel,multus,ovn,router}*"
          - "{azure-cns,azure-npm,weave-net}*"
          - "{cns-config,cns-win-config,multus-cni-config,multus-daemon-config,tigera-operator}"
          - "{ovs-ovn,ovn,ovn-central,ovn-nb,ovn-northd,ovn-ovs,ovn-sb,system:ovn,system:ovn-ovs,system:kube-ovn-*}"
        except: *elsewhere
      sort: cluster
      part: network plugin
      why: &network It is part of the target's own network plugin
    - match:
        resources: *parts
        namespaces: &networkNamespaces [calico-system, calico-apiserver, tigera-operator, kube-flannel, cilium]
      sort: cluster
      part: network plugin
      why: *network
    # Whatever its name, a network plugin writes its configuration where the container runtime looks for it.
    - match: { resources: [daemonsets.apps], fields: "spec.template.spec.volumes[].hostPath.path=/etc/cni/net.d" }
      sort: cluster
      part: network plugin
      why: *network
    - match:
        resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: ["*.{projectcalico.org,operator.tigera.io,cilium.io,crd.antrea.io,k8s.ovn.org,acn.azure.com}"]
      sort: cluster
      part: network plugin
      why: *network
    - match:
        resources:
          - "{ippools,felixconfigurations,kubecontrollersconfigurations,ipamconfig*}.{,crd.}projectcalico.org"
          - "{installations,apiservers}.operator.tigera.io"
        names: [default, "default-ipv{4,6}-ippool"]
      sort: cluster
      why: It holds the address ranges and settings of the target's own network plugin
    - match:
        resources: [secrets., configmaps.]
        names:
          - "{cilium-ca,cilium-ipsec-keys,hubble-server-certs,hubble-relay-client-certs,antrea-ca,antrea-controller-tls}"
          - "{tigera-ca-private,tigera-ca-bundle,node-certs,typha-certs,calico-apiserver-certs}"
        except: [{ except: [{ namespaces: [kube-system] }, { namespaces: *networkNamespaces }] }]
      sort: cluster
      why: The target's network plugin has its own keys

    # Storage plugins. aws-ebs-csi-driver's deploy/kubernetes; k3s manifests/local-storage.yaml; Kubespray's templates for
    # the Azure, Cinder, GCE and vSphere drivers and the snapshot controller; Longhorn's chart.
    - match:
        resources: *parts
        names:
          - "{ebs,efs,fsx,s3,vsphere,cinder}-csi-*"
          - "{ebs,efs,azuredisk,azurefile}-external-*-role"
          - "{azuredisk,azurefile}-csi-*"
          - "csi-{azuredisk,azurefile,blob,cinder,gce-pd}-*"
          - "{,*-}csi-{,*-}{node,nodeplugin,controller,controllerplugin}{,-sa}"
          - "{pdcsi-node,filestore-node,local-path-provisioner,snapshot-controller}*"
          - local-path-config
        except: *elsewhere
      sort: cluster
      why: &storage It is part of the target's own storage plugin
    - match: { resources: *parts, namespaces: [local-path-storage, vmware-system-csi] }
      sort: cluster
      why: *storage
    - match:
        resources: ["{daemonsets,deployments}.apps"]
        namespaces: [longhorn-system]
        names: ["longhorn-{manager,driver-deployer,csi-plugin}", "{csi,engine-image}-*"]
      sort: cluster
      why: *storage
    # Whatever its name, a CSI driver registers with the kubelet, and runs the same sidecars.
    - match:
        resources: ["{daemonsets,deployments,statefulsets}.apps"]
        except:
          - except:
              - fields: spec.template.spec.volumes[].hostPath.path=/var/lib/kubelet/plugins_registry
              - fields: spec.template.spec.volumes[].hostPath.path=/var/lib/kubelet/plugins_registry/
              - fields: spec.template.spec.containers[].name=node-driver-registrar
              - fields: spec.template.spec.containers[].name=csi-provisioner
              - fields: spec.template.spec.containers[].name=csi-attacher
      sort: cluster
      why: *storage
    - match: { resources: [csidrivers.storage.k8s.io] }
      sort: cluster
      why: *storage
    - match: { resources: [storageclasses.storage.k8s.io], names: [local-path, gp2, "gp{2,3}-csi"] }
      sort: cluster
      why: *storage

    # Cloud providers. Kubespray's templates for external cloud controllers; kor's and Kubescape's lists for EKS and AKS.
    - match:
        resources: *parts
        names:
          - "{,*-,system:}cloud-controller-manager"
          - "{cloud-node-manager,eks-pod-identity-agent,gke-metadata-server}*"
          - "{aws,azure}-cloud-provider"
        except: *elsewhere
      sort: cluster
      why: It connects the target to its own cloud
    - match:
        resources: [secrets., configmaps.]
        namespaces: [kube-system]
        names:
          - "{,external-*-,vsphere-}cloud-config"
          - "{azure-cloud-provider,cloud-sa,cpi-global-secret,kube-cloud-cfg}"
      sort: cluster
      why: It connects the target to its own cloud

    # Add-on managers. The README of Kubernetes' addon-manager; kubernetes-field-management in the EKS user guide;
    # core-aks-concepts in the AKS documentation. Manifests that people copy have the first label too, hence the namespaces.
    - match:
        labels: addonmanager.kubernetes.io/mode
        except:
          - &otherNamespaces { namespaces: ["*"], except: [{ namespaces: [kube-system] }] }
          - &disks { resources: ["{persistentvolumeclaims,persistentvolumes}.", "volume*snapshot{s,contents}.*"] }
      sort: cluster
      why: &managed The target's provider manages it
    - match:
        except:
          - *disks
          - except:
              - labels: kubernetes.azure.com/managedby=aks
              - labels: eks.amazonaws.com/component
              - fields: metadata.managedFields[].manager=eks
              # GKE's, as the gcloud SDK lists them.
              - namespaces: ["gke-managed-*", gke-gmp-system, gke-system, gmp-system]
      sort: cluster
      why: *managed

    # k3s. "Managing Packaged Components"; manifests/; pkg/deploy/controller.go. What a person's own manifest applied
    # has the same annotation, so the names count too.
    - match:
        fields: &fromAddon metadata.annotations["objectset.rio.cattle.io/owner-gvk"]=k3s.cattle.io/v1\, Kind=Addon
        names: ["{,system:}metrics-server*", "system:aggregated-metrics-reader", v1beta1.metrics.k8s.io]
        except: *elsewhere
      sort: cluster
      why: &packaged The target's servers install their own version of it
    - match:
        fields: >-
          metadata.annotations["meta.helm.sh/release-name"]=traefik,
          metadata.annotations["meta.helm.sh/release-namespace"]=kube-system
        except: [*disks]
      sort: cluster
      why: *packaged
    - match:
        resources: [helmcharts.helm.cattle.io, secrets.]
        namespaces: [kube-system]
        names: ["traefik{,-crd}", "sh.helm.release.v1.traefik{,-crd}.v*"]
        except: [{ resources: [secrets.], names: ["traefik{,-crd}"] }]
      sort: cluster
      why: *packaged
    # RKE2's pkg/rke2/np.go.
    - match:
        resources: [networkpolicies.networking.k8s.io]
        namespaces: [kube-system]
        names: ["default-network-{,dns-,ingress-,ingress-webhook-,traefik-,metrics-server-,snapshot-*-}policy"]
      sort: cluster
      why: *packaged

    # OpenShift. The CRDs and payload manifests of openshift/api; the system namespaces in cluster-policy-controller;
    # openshift-controller-manager's defaultrolebindings. People install operators in openshift-* namespaces too.
    - match:
        namespaces: [openshift, "openshift-*"]
        except:
          - *disks
          - namespaces: ["openshift-{adp,cnv,devspaces,gitops,logging,migration,mtv,operators,pipelines,storage}*"]
          - resources: ["*.{argoproj.io,fluxcd.io,cluster.x-k8s.io}", routes.route.openshift.io]
      sort: cluster
      why: &openshift The target's own OpenShift operators manage it
    - match:
        except:
          - except:
              - fields: metadata.annotations["include.release.openshift.io/self-managed-high-availability"]?
              - { resources: ["*.{config,operator}.openshift.io"], names: [cluster, default] }
              - { resources: [clustercsidrivers.operator.openshift.io] }
              - { resources: [machineconfigpools.machineconfiguration.openshift.io], names: [master, worker] }
              - { resources: [machineconfigs.machineconfiguration.openshift.io], names: ["99-{master,worker}-ssh"] }
              - {
                  resources: [customresourcedefinitions.apiextensions.k8s.io],
                  names: ["*.{config,operator}.openshift.io"],
                }
              - { resources: *rbac, names: ["system:openshift:*"], except: [{ namespaces: ["*"] }] }
              - { resources: [configmaps.], namespaces: [kube-system], names: [bootstrap, root-ca] }
              - resources: [securitycontextconstraints.security.openshift.io]
                names: ["{anyuid,hostaccess,hostmount-anyuid,hostnetwork,nonroot,privileged,restricted}{,-v2,-v3}"]
      sort: cluster
      why: *openshift
    - match:
        resources: [rolebindings.rbac.authorization.k8s.io]
        names: ["system:{image-pullers,image-builders,deployers}"]
      sort: cluster
      why: OpenShift makes it in each namespace

    # The source's identity. "Grant IAM users access to Kubernetes with a ConfigMap" in the EKS user guide; kor's and
    # Kubescape's lists for GKE, AKS and OpenShift; the AKS documentation.
    - match: { resources: [configmaps.], namespaces: [kube-system], names: [aws-auth] }
      sort: source
      why: It lets the source cluster's nodes and administrators in
    - match:
        resources: [configmaps., secrets.]
        namespaces: [kube-system]
        names:
          - "{cluster-autoscaler-status,cluster-config-v1,cluster-kubestore,clustermetrics,ingress-uid}"
          - "{gke-common-webhook-*,overlay-upgrade-data,azure-ip-masq-agent-config-reconciled,antrea-cluster-identity}"
          - "{konnectivity-certs,kubeadmin,eks-certificates-controller,k3s-etcd-snapshots,rke2-etcd-snapshots}"
      sort: source
      why: It holds the source cluster's own identity or state
    - match: { resources: ["{daemonsets,deployments}.apps"], namespaces: [kube-system], names: [konnectivity-agent] }
      sort: source
      why: &controlPlane It points at the source cluster's control plane
    - match:
        resources: ["{validating,mutating}webhookconfigurations.admissionregistration.k8s.io"]
        names:
          - "*.common-webhooks.networking.gke.io"
          - "{gke-vpa-webhook-config,aks-webhook-admission-controller,pod-identity-webhook}"
          - "{aks-node,vpc-resource}-{mutating,validating}-webhook"
          - eks-aws-auth-configmap-validation-webhook
        except: [{ names: [pod-identity-webhook], fields: "webhooks[].clientConfig.service?" }]
      sort: source
      why: *controlPlane

    # k3s and RKE2. RKE2's charts/chart_versions.yaml and build-chart.sh; the names in helm-controller's chart.go.
    # The target may have chosen other charts, and Helm takes the highest revision as current, so none is created.
    - match: { resources: ["{addons,etcdsnapshotfiles}.k3s.cattle.io"] }
      sort: source
      why: It describes a file of the source cluster's servers
    - match:
        resources: [helmcharts.helm.cattle.io]
        namespaces: [kube-system]
        except:
          - except:
              - { names: ["traefik{,-crd}"], fields: *fromAddon }
              - fields: metadata.annotations["rke2.cattle.io/inject-cluster-config"]?
      sort: source
      why: &chart The source's servers installed it with their own settings
    - match:
        names:
          - "{,system:,helm-,helm-install-,helm-kube-system-,chart-values-,chart-content-,sh.helm.release.v1.}\
            rke2-{calico,canal,cilium,coredns,flannel,ingress-nginx,metrics-server,multus,runtimeclasses,snapshot,traefik}*"
          - "{helm-,helm-install-,helm-kube-system-,chart-values-,chart-content-}traefik{,-crd}"
        except:
          - except: [{ resources: *parts }, { resources: [helmcharts.helm.cattle.io, jobs.batch, secrets.] }]
          - { resources: [secrets.], names: ["rke2-*"] }
          - *otherNamespaces
      sort: source
      why: *chart
    - match: { resources: [daemonsets.apps], labels: svccontroller.k3s.cattle.io/svcname }
      sort: source
      why: It forwards to a Service's address in the source cluster

    # Per-node state. The CRDs of Calico, Cilium, Antrea, Azure CNI, Whereabouts, Karpenter, Longhorn, MetalLB and
    # OpenShift, and datreeio/CRDs-catalog for the others.
    - match:
        resources:
          - "{ipamblocks,ipamhandles,blockaffinities,caliconodestatuses,clusterinformations}.{,crd.}projectcalico.org"
          - tigerastatuses.operator.tigera.io
          - "cilium{nodes,endpoints,endpointslices,identities,bgpnodeconfigs}.cilium.io"
          - "antrea{agent,controller}infos.crd.antrea.io"
          - "{ippools,overlappingrangeipreservations,nodeslicepools}.whereabouts.cni.cncf.io"
          - "cninodes.{vpcresources.k8s.aws,eks.amazonaws.com}"
          - "{,cluster}policyendpoints.networking.k8s.aws"
          - "{nodenetworkconfigs,clustersubnetstates}.acn.azure.com"
          - "{nodeinfo,multitenantpodnetworkconfigs}.multitenancy.acn.azure.com"
          - "{nodetopologies,servicenetworkendpointgroups}.networking.gke.io"
          - nodeclaims.karpenter.sh
          - nodefeatures.nfd.k8s-sigs.io
          - "{nodes,instancemanagers,backingimagemanagers,orphans}.longhorn.io"
          - "{tridentnodes.trident.netapp.io,zfsnodes.zfs.openebs.io}"
          - "{servicel2statuses,servicebgpstatuses,configurationstates}.metallb.io"
          - "{frrnodestates,bgpsessionstates}.frrk8s.metallb.io"
          - "{hostsubnets,netnamespaces,clusternetworks}.network.openshift.io"
          - cloudprivateipconfigs.cloud.network.openshift.io
          - podnetworkconnectivitychecks.controlplane.operator.openshift.io
      sort: source
      why: &nodes It describes the source cluster's nodes or what runs on them
    - match:
        resources: ["hostendpoints.{,crd.}projectcalico.org"]
        labels: projectcalico.org/created-by=calico-kube-controllers
      sort: source
      why: *nodes
    - match: { resources: [configmaps.], namespaces: [kube-system], names: [weave-net] }
      sort: source
      why: *nodes

    # OpenShift, from the same sources. Its control plane keeps numbered revisions, which the target would take for its own.
    - match:
        namespaces:
          - "openshift-{etcd,kube-apiserver,kube-controller-manager,kube-scheduler,apiserver,service-ca}{,-operator}"
          - "openshift-{oauth-apiserver,authentication,config-managed,machine-api,machine-config-operator}"
        except: [*disks]
      sort: source
      why: It holds the keys, settings or machines of the source's control plane
    - match:
        except:
          - except:
              - resources:
                  - "{clusterversions,clusteroperators,infrastructures,dnses,ingresses,networks}.config.openshift.io"
                  - "{controllerconfigs,machineconfignodes}.machineconfiguration.openshift.io"
                  - "{machines,machinesets,controlplanemachinesets}.machine.openshift.io"
                  - "rangeallocations.security{,.internal}.openshift.io"
                  - "{,user}oauth{access,authorize}tokens.oauth.openshift.io"
                  - "{dnsrecords.ingress.operator,apirequestcounts.apiserver}.openshift.io"
              - resources: [machineconfigs.machineconfiguration.openshift.io]
                names: ["rendered-*", "0{0,1}-{master,worker}{,-kubelet,-container-runtime}", "9?-*-generated-*"]
      sort: source
      why: It holds the source cluster's own identity or state
    # openshift-controller-manager's internalregistry; service-ca-operator's pkg/controller/api.
    - match:
        resources: [secrets., configmaps.]
        except:
          - except:
              - { resources: [configmaps.], names: [openshift-service-ca.crt] }
              - fields: metadata.annotations["openshift.io/internal-registry-auth-token.service-account"]?
              - fields: type=kubernetes.io/dockercfg,metadata.annotations["kubernetes.io/service-account.name"]?
              - fields: metadata.annotations["openshift.io/token-secret.name"]?
              - fields: metadata.annotations["kubernetes.io/created-by"]=openshift.io/create-dockercfg-secrets
              - fields: metadata.annotations["service.beta.openshift.io/originating-service-name"]?
              - fields: metadata.annotations["service.alpha.openshift.io/originating-service-name"]?
      sort: source
      why: OpenShift issued it for the source cluster, and the target issues its own

    # A platform reads these, and may label them as its own, but people fill them in. The AKS documentation.
    - match:
        resources: [configmaps.]
        namespaces: [kube-system, openshift-monitoring, openshift-user-workload-monitoring]
        names:
          - "{coredns-custom,metrics-server-config,ip-masq-agent,azure-ip-masq-agent-config}"
          - "{cluster,user-workload}-monitoring-config"
      sort: application
      why: People put their own settings in it

    # Fields that OpenShift fills in. cluster-policy-controller; service-ca-operator; cluster-network-operator's
    # pkg/names; openshift-velero-plugin. The label that enforces pod security stays: it may be a person's.
    - match: { resources: [namespaces.] }
      sort: cluster
      fields:
        - metadata.annotations["openshift.io/sa.scc.uid-range"]
        - metadata.annotations["openshift.io/sa.scc.supplemental-groups"]
        - metadata.annotations["openshift.io/sa.scc.mcs"]
        - metadata.annotations["security.openshift.io/MinimallySufficientPodSecurityStandard"]
      why: The target gives each namespace its own ID ranges
    - match:
        resources: [namespaces.]
        labels: security.openshift.io/scc.podSecurityLabelSync!=false
        fields: metadata.managedFields[].manager=pod-security-admission-label-synchronization-controller
      sort: cluster
      fields:
        - metadata.labels["pod-security.kubernetes.io/audit"]
        - metadata.labels["pod-security.kubernetes.io/audit-version"]
        - metadata.labels["pod-security.kubernetes.io/warn"]
        - metadata.labels["pod-security.kubernetes.io/warn-version"]
      why: The target derives it from what the namespace's accounts may do
    - match:
        resources: [pods.]
        except:
          - except:
              - fields: metadata.annotations["openshift.io/scc"]=restricted
              - fields: metadata.annotations["openshift.io/scc"]=restricted-v2
      sort: cluster
      fields:
        - spec.securityContext.fsGroup
        - spec.securityContext.seLinuxOptions
        - spec.**.securityContext.runAsUser
      why: The target takes it from the ID ranges of its own namespace
    - match: { resources: [services.] }
      sort: cluster
      fields:
        - metadata.annotations["service.beta.openshift.io/serving-cert-signed-by"]
        - metadata.annotations["service.alpha.openshift.io/serving-cert-signed-by"]
      why: The target signs the Service's certificate with its own authority
    - match:
        resources: [configmaps.]
        except:
          - except:
              - fields: metadata.annotations["service.beta.openshift.io/inject-cabundle"]=true
              - fields: metadata.annotations["service.alpha.openshift.io/inject-cabundle"]=true
      sort: cluster
      fields: ['data["service-ca.crt"]']
      why: &injected The target puts its own authorities there
    - match: { resources: [configmaps.], labels: config.openshift.io/inject-trusted-cabundle=true }
      sort: cluster
      fields: ['data["ca-bundle.crt"]']
      why: *injected
    - match:
        { resources: [routes.route.openshift.io], fields: 'metadata.annotations["openshift.io/host.generated"]=true' }
      sort: cluster
      fields: [spec.host]
      why: The target makes the host name from its own domain
    - match: { resources: [machineconfigpools.machineconfiguration.openshift.io] }
      sort: cluster
      fields: [spec.configuration]
      why: The target renders its own machine configuration
