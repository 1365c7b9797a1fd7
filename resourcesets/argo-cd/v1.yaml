apiVersion: kubestow/v1
kind: ResourceSet
metadata:
  name: argo-cd
spec:
  version: 1
  description: Applications, projects, settings and logins, but not what Argo CD deployed; install Argo CD in the target first
  carriesControllers: false
  product: [{ resources: &kinds ["{applications,applicationsets,appprojects}.argoproj.io"] }]

  # The names of these ConfigMaps and Secrets are fixed, whatever the namespace and the Helm release are called.
  include:
    - resources: *kinds
      why: What is deployed, and where it may go; Rollouts and Workflows only share the group
    - &logins
      resources: [secrets.]
      labels: argocd.argoproj.io/secret-type
      why: The logins to repositories and clusters
    - &settings
      resources: [configmaps.]
      names: ["argocd-{,rbac-,ssh-known-hosts-,tls-certs-,gpg-keys-,notifications-}cm"]
      why: The settings, which also say how Argo CD recognises the objects that it deployed
    - &keys
      resources: [secrets.]
      names: ["argocd-{,notifications-,initial-admin-}secret"]
      why: The passwords, and the key that signed the tokens of accounts and projects
    - resources: [secrets.]
      labels: app.kubernetes.io/part-of=argocd
      except: [{ names: ["*-redis", "*-redis-initial-password", "*-tls"], why: The target's installation has its own }]
      why: The settings can name values in it

  references:
    - from: &applications { resources: [applications.argoproj.io] }
      path: spec.project
      to: appprojects.argoproj.io
      namespace: "{status.controllerNamespace|metadata.namespace}"
      # Until a controller has seen it, an Application in another namespace does not say where the projects are.
      optional: true
      why: The project that allows its sources and destinations
    # A generator that fails to log in stops its ApplicationSet.
    - &login
      from: &generators { resources: [applicationsets.argoproj.io] }
      path: spec.generators.**.tokenRef.secretName
      to: secrets
      why: A generator's login
    - { <<: *login, path: spec.generators.**.accessTokenRef.secretName }
    - { <<: *login, path: spec.generators.**.passwordRef.secretName }
    - { <<: *login, path: spec.generators.**.appPasswordRef.secretName }
    - { <<: *login, path: spec.generators.**.appSecretName }
    - { from: *generators, path: spec.generators.**.caRef.configMapName, to: configmaps, why: A generator's authority }
    - &configuration
      from: *generators
      path: spec.generators.**.plugin.configMapRef
      to: configmaps
      why: A generator's configuration
    - { <<: *configuration, path: spec.generators.**.clusterDecisionResource.configMapRef }

  # resourcesets/always drops a sync that was under way, and keeps --prune from deleting what Applications deployed.
  restore:
    requires:
      - match: *applications
        runs: &runs
          - { resources: [statefulsets.apps], names: ["*application-controller"] }
          - { resources: [deployments.apps], names: ["*argo*application-controller"] }
          - {
              resources: [&workloads "{deployments,statefulsets}.apps"],
              labels: app.kubernetes.io/name=argocd-application-controller,
            }
        version: notOlder
        install: install Argo CD
        why: Nothing else syncs an Application
      - match:
          {
            resources: [appprojects.argoproj.io, configmaps.],
            except: [{ resources: [configmaps.], except: [*settings] }],
          }
        runs: *runs
        optional: true
        sameNamespace: true
        why: Argo CD looks for projects, settings and logins only in its own namespace
      - match: *generators
        runs:
          - { resources: [deployments.apps], names: ["*applicationset-controller"] }
          - { resources: [deployments.apps], labels: app.kubernetes.io/name=argocd-applicationset-controller }
        install: install Argo CD with its ApplicationSet controller
        why: Nothing else generates its Applications
    inFlight:
      - <<: *applications
        fields: operation?,status.operationState.phase=Running
        why: A sync is under way, and the target would not finish it

    # Stopping the controllers also keeps them from undoing the holds on what they deployed, themselves included.
    controllers:
      - &controller
        resource: statefulsets.apps
        namespace: "*"
        name: "*application-controller"
        manages:
          - resources: *kinds
          - *logins
          - *settings
          - *keys
          - fields: metadata.annotations["argocd.argoproj.io/tracking-id"]?
          - labels: argocd.argoproj.io/instance
        why: Argo CD would sync and prune from half-restored state, or from both clusters at once
      - { <<: *controller, resource: deployments.apps, name: "*{argo*application,applicationset}-controller" }
      - <<: *controller
        resource: *workloads
        name: "*"
        labels: app.kubernetes.io/name in (argocd-application-controller, argocd-applicationset-controller)
      - resource: deployments.apps
        namespace: "*"
        name: "*argocd-image-updater{,-controller}"
        manages: [*applications]
        why: It would push to Git from both clusters at once
    # A migration of some Applications stops no controller in the source.
    holds:
      - match:
          <<: *applications
          except: [{ fields: "metadata.ownerReferences[].kind=ApplicationSet", why: Its owner removes the annotation }]
        merge: { metadata: { annotations: { argocd.argoproj.io/skip-reconcile: "true" } } }
        why: It would sync before its project and logins are there, or from both clusters at once

    sorts:
      - match:
          <<: *applications
          except:
            - fields: spec.destination.server=,spec.destination.name=
            - fields: spec.destination.server=https://kubernetes.default.svc
            - fields: spec.destination.name=in-cluster
        sort: handle
        why: It syncs and prunes in another cluster
    keepExisting:
      - resources: [customresourcedefinitions.apiextensions.k8s.io]
        names: *kinds
        why: The target's Argo CD came with its own CRDs
