# Tools that apply and delete other objects. How Flux's objects are pruned is in ../managers.yaml.
apiVersion: kubestow/v1
kind: RestoreRules
spec:
  neverPrune:
    - resources: [applications.argoproj.io]
      except:
        - fields: >-
            metadata.finalizers[]!=resources-finalizer.argocd.argoproj.io,
            metadata.finalizers[]!=resources-finalizer.argocd.argoproj.io/background,
            metadata.finalizers[]!=resources-finalizer.argocd.argoproj.io/foreground
      why: &uninstalls Deleting it deletes all that it installed, claims included
    - resources: [applicationsets.argoproj.io]
      fields: spec.syncPolicy.preserveResourcesOnDeletion!=true
      why: *uninstalls
    - resources: &carvel [apps.kappctrl.k14s.io, packageinstalls.packaging.carvel.dev]
      fields: spec.noopDelete!=true
      why: *uninstalls
    - resources:
        - helmcharts.helm.cattle.io
        - "{gitrepos,helmops,bundles,bundledeployments}.fleet.cattle.io"
        - managedcharts.management.cattle.io
        - apps.catalog.cattle.io
        - "{resourcesets,fluxinstances}.fluxcd.controlplane.io"
        - "{helmchartproxies,helmreleaseproxies}.addons.cluster.x-k8s.io"
        - "{clusterprofiles,profiles,clustersummaries}.config.projectsveltos.io"
        - manifestworks.work.open-cluster-management.io
        - "*.sylva"
      why: *uninstalls

  copies:
    # Flux neither prunes nor uninstalls when a suspended object is deleted.
    - match: { resources: ["{kustomizations.kustomize,helmreleases.helm}.toolkit.fluxcd.io"] }
      park: &suspended { spec: { suspend: true } }
      why: &flux Flux would apply and prune the original's objects
    - match: { resources: ["{resourcesets,fluxinstances}.fluxcd.controlplane.io"] }
      park: { metadata: { annotations: { fluxcd.controlplane.io/reconcile: disabled } } }
      why: *flux
    - match: { resources: [imageupdateautomations.image.toolkit.fluxcd.io, imagescans.fleet.cattle.io] }
      park: *suspended
      why: It would push to the original's Git repository

    - match:
        &generated { resources: [applications.argoproj.io], fields: "metadata.ownerReferences[].kind=ApplicationSet" }
      skip: true
      why: Its ApplicationSet removes any pause, and it would sync and prune the original's objects
    - match: &applications { resources: [applications.argoproj.io], except: [*generated] }
      park: { metadata: { annotations: { argocd.argoproj.io/skip-reconcile: "true" } } }
      why: Argo CD would sync and prune the original's objects
    - match: *applications
      remove: [metadata.finalizers]
      why: Deleting the copy would delete the original's objects

    # These two pause only what they apply, so each is also told to delete nothing.
    - match: { resources: ["{gitrepos,helmops,bundles}.fleet.cattle.io"] }
      park: { spec: { paused: true, keepResources: true, deleteNamespace: false } }
      why: Fleet would install and uninstall the original's releases
    - match: { resources: *carvel }
      park: { spec: { paused: true, noopDelete: true } }
      why: kapp-controller would apply and prune the original's objects

    - match: { resources: [helmcharts.helm.cattle.io] }
      park: { metadata: { annotations: { helmcharts.helm.cattle.io/unmanaged: "true" } } }
      why: The Helm controller would upgrade and uninstall the original's release

    - match:
        resources:
          - applicationsets.argoproj.io
          - bundledeployments.fleet.cattle.io
          - managedcharts.management.cattle.io
          - "{clusterprofiles,profiles,clustersummaries}.config.projectsveltos.io"
          - manifestworks.work.open-cluster-management.io
          - "*.sylva"
      skip: true
      why: No pause would keep it from applying or deleting the original's objects
    - match: { resources: [clusters.fleet.cattle.io], except: [{ names: [local] }] }
      skip: true
      why: Fleet would replace the original's agent in that cluster
    - match: { resources: ["{pushsecrets,clusterpushsecrets}.external-secrets.io"] }
      skip: true
      why: It would overwrite or delete the original's entries in the secret store

    # These tools find their objects by a mark, in any namespace. The rule covers every kind.
    - match:
        except:
          - labels: "!argocd.argoproj.io/instance,!kapp.k14s.io/app"
            fields: metadata.annotations["argocd.argoproj.io/tracking-id"]=
      remove:
        - metadata.labels["argocd.argoproj.io/instance"]
        - metadata.labels["kapp.k14s.io/app"]
        - metadata.annotations["argocd.argoproj.io/tracking-id"]
      why: The tool that applied the original would take the copy for its own, and prune it
